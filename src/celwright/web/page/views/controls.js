// One component for each `type` of control in tabs.js.

import { addReference, toEntries } from "../inputs.js";
import { getControls, getInput, getOptions } from "../selectors.js";
import { setOptions, state } from "../store.js";
import { clamp } from "../tabs.js";
import { ARROW_DIRECTIONS, FilePicker, getUrl, html } from "./html.js";

const POINT_STEP = 0.05;
const toggleItem = (items, item, isIncluded) => (isIncluded ? [...items, item] : items.filter((other) => other !== item));
const Hint = ({ control: { name, hint } }) => hint && html`<small id="${name}-hint">${hint}</small>`;

// A ref for a text field, which leaves it alone while the user types in it.
const showValue = (value) => (element) => {
  if (element && element !== document.activeElement) element.value = value;
};

function Slider({ control, value, setValue }) {
  const { name, label, min, max, step, zeroLabel, hint } = control;
  const text = (value === 0 && zeroLabel) || String(value);
  return html`<div class="slider">
    <label for=${name}>${label}</label><${Hint} control=${control} /><span aria-hidden="true">${text}</span>
    <input type="range" id=${name} min=${min} max=${max} step=${step} value=${value} aria-valuetext=${text}
      aria-describedby=${hint && `${name}-hint`} onInput=${({ target }) => setValue(target.valueAsNumber)} />
  </div>`;
}

function Angle({ control: { name, label, min, max }, value, setValue }) {
  const handleInput = ({ target }) => Number.isFinite(target.valueAsNumber) && setValue(clamp(target.valueAsNumber, min, max));
  return html`<div class="angle">
    <label for=${name}>${label}</label>
    <input type="range" id=${name} min=${min} max=${max} value=${value} onInput=${handleInput} />
    <input type="number" aria-label="${label} in degrees" min=${min} max=${max} step="any" ref=${showValue(value)}
      onInput=${handleInput} onBlur=${({ target }) => (target.value = value)} />
  </div>`;
}

const Choice = ({ control, value, setValue }) => html`<fieldset>
  <legend>${control.label}</legend>
  <div class="segments">${Object.entries(control.choices).map(([key, label]) => html`
    <label><input type="radio" name=${control.name} checked=${key === value} onChange=${() => setValue(key)} />${label}</label>`)}
  </div>
  <${Hint} control=${control} />
</fieldset>`;

const Select = ({ control, value, setValue }) => html`<div class="row">
  <label for=${control.name}>${control.label}</label>
  <select id=${control.name} value=${value} onChange=${({ target }) => setValue(target.value)}>
    ${Object.entries(control.choices).map(([key, label]) => html`<option value=${key}>${label}</option>`)}
  </select>
  <${Hint} control=${control} />
</div>`;

const Text = ({ control, value, setValue }) => html`<div class="row">
  <label for=${control.name}>${control.label}</label>
  <input type="text" id=${control.name} maxlength="40" placeholder=${control.placeholder} ref=${showValue(value)}
    onChange=${({ target }) => setValue(target.value.trim())} />
  <${Hint} control=${control} />
</div>`;

const Toggle = ({ control, value, setValue }) => html`<div>
  <label class="toggle"><input type="checkbox" checked=${value} onChange=${({ target }) => setValue(target.checked)} />${control.label}</label>
  <${Hint} control=${control} />
</div>`;

const Checklist = ({ control, value, setValue }) => html`<details>
  <summary>${control.label}<span>${value.length ? `${value.length} chosen` : "Auto"}</span></summary>
  <div class="checklist" role="group" aria-label=${control.label}>${Object.entries(control.choices).map(([key, label]) => html`
    <label><input type="checkbox" checked=${value.includes(key)}
      onChange=${({ target }) => setValue(toggleItem(value, key, target.checked))} />${label}</label>`)}
  </div>
  <${Hint} control=${control} />
</details>`;

const Presets = ({ name, control }) => html`<fieldset>
  <legend>${control.label}</legend>
  <div class="segments">${Object.entries(control.presets).map(([label, options]) => html`
    <button type="button" onClick=${() => setOptions(name, options)}>${label}</button>`)}
  </div>
</fieldset>`;

// A point on the input, as fractions of its size. It applies to that input only.
function Point({ name, control, value, setValue }) {
  const input = getInput(name);
  const point = value?.inputKey === input.key ? value.point : null;
  const setPoint = (...coordinates) => setValue({ inputKey: input.key, point: coordinates.map((part) => +clamp(part, 0, 1).toFixed(3)) });
  function handleClick({ detail, x, y, currentTarget }) {
    const box = currentTarget.getBoundingClientRect();
    if (detail) setPoint((x - box.x) / box.width, (y - box.y) / box.height);
    else setPoint(0.5, 0.5); // by keyboard
  }
  function handleKeyDown(event) {
    if (!ARROW_DIRECTIONS[event.key]) return;
    event.preventDefault();
    setPoint(...ARROW_DIRECTIONS[event.key].map((step, axis) => (point?.[axis] ?? 0.5) + step * POINT_STEP));
  }
  return html`<div class="point">
    <div><b>${control.label}</b><${Hint} control=${control} />
      ${point && html`<button type="button" onClick=${() => setValue(null)}>Automatic</button>`}
    </div>
    <button type="button" class="picker" aria-label="${control.hint}, or press the arrow keys" onClick=${handleClick} onKeyDown=${handleKeyDown}>
      <img alt="" draggable=${false} src=${getUrl(input.preview)} />
      ${point && html`<i class="marker" style=${{ left: `${100 * point[0]}%`, top: `${100 * point[1]}%` }} />`}
    </button>
  </div>`;
}

function Styles({ name, value, setValue }) {
  const { references, thumbnails, options: { isBlending = false } } = state.tabs[name];
  const blobs = thumbnails.inputKey === getInput(name).key ? thumbnails.blobs : {};
  const getKey = (style) => style.key ?? style;

  function renderTile(style) {
    const others = value.filter((other) => getKey(other) !== getKey(style));
    const [isChecked, blob] = [others.length < value.length, style.preview ?? blobs[style]];
    const chooseStyle = () => setValue(isBlending && others.length ? toggleItem(others, style, !isChecked) : [style]);
    return html`<label key=${getKey(style)} title=${style.name ?? state.styles[style]}>
      <input type=${isBlending ? "checkbox" : "radio"} name="style" checked=${isChecked} onChange=${chooseStyle} />
      <span class="thumbnail">${blob && html`<img alt="" draggable=${false} src=${getUrl(blob)} />`}</span>
      <span class="name">${style.name ?? style}</span>
    </label>`;
  }

  const setBlending = ({ target }) => setOptions(name, { isBlending: target.checked, styles: value.slice(-1) });
  return html`<div role="group" aria-labelledby="style-label">
    <div class="row"><b id="style-label">Style</b>
      <label class="toggle minor"><input type="checkbox" checked=${isBlending} onChange=${setBlending} />Blend several</label>
    </div>
    <div class="styles">
      ${[...Object.keys(state.styles), ...references].map(renderTile)}
      <${FilePicker} key="add" class="add-reference" accept=${state.capabilities.suffixes.image.join()}
        onFiles=${(files) => addReference(name, toEntries(files)[0])}>
        <span class="thumbnail" aria-hidden="true">+</span><span class="name">your own</span>
      <//>
    </div>
  </div>`;
}

const COMPONENTS = {
  slider: Slider, angle: Angle, choice: Choice, select: Select, text: Text, toggle: Toggle, checklist: Checklist, presets: Presets, styles: Styles,
  point: Point,
};

export function Controls({ name }) {
  const options = getOptions(name);
  const { basic, advanced } = Object.groupBy(getControls(name, options), ({ isAdvanced }) => (isAdvanced ? "advanced" : "basic"));
  const changedCount = advanced?.filter((control) => options[control.name] !== control.default).length;
  const renderControl = (control) => html`
    <${COMPONENTS[control.type]} key=${control.name} name=${name} control=${control} value=${options[control.name]}
      setValue=${(value) => setOptions(name, { [control.name]: value })} />`;
  return html`${basic.map(renderControl)}${advanced && html`<details class="advanced">
    <summary>Advanced<span>${changedCount > 0 && `${changedCount} changed`}</span></summary>
    <div>${advanced.map(renderControl)}</div>
  </details>`}`;
}
