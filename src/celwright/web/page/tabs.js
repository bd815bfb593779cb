// What each tab offers. An option or a download format is one entry here, and one field in queries.py.
//
// A control has a `name` (its query parameter), a `type` (see views/controls.js), a `label` and a `default`. Optional:
// `when(options)` hides it, `toQuery(options, input)` replaces its parameter, `hint` explains it, `isAdvanced` moves it
// to the collapsed group, and `prefetch` lists values whose drafts fill the server's cache.
// A format has a `label`. Optional: `when(options)`, and `preview`, the format to show if browsers cannot show this one.

const makeSlider = (name, label, hint) => ({ name, label, hint, type: "slider", min: 0, max: 2, step: 0.05, default: 1 });
const makeChoice = (name, label, choices, extra) => ({ name, label, choices, type: "choice", default: Object.keys(choices)[0], ...extra });
const makeSelect = (name, label, choices, extra) => makeChoice(name, label, choices, { type: "select", ...extra });
const makeToggle = (name, label, extra) => ({ name, label, type: "toggle", default: false, ...extra });
const makeText = (name, label, extra) => ({ name, label, type: "text", default: "", placeholder: "Auto", ...extra });
const markAdvanced = (...controls) => controls.map((control) => ({ ...control, isAdvanced: true }));
const listChoices = (...values) => Object.fromEntries(values.map((value) => [value, String(value)]));
const restrictControls = (controls, when) =>
  controls.map((control) => ({ ...control, when: (options) => when(options) && (control.when?.(options) ?? true) }));

const STYLE_CONTROLS = [
  {
    name: "styles", label: "Style", type: "styles", default: [],
    toQuery: ({ styles }) => ({ style: styles.filter((style) => !style.blob), reference: styles.filter((style) => style.blob), blend: true }),
  },
  { ...makeSlider("strength", "Strength", "How much to simplify"), prefetch: [0.5, 1.5] },
  makeSlider("ink", "Ink", "The weight of the lines"),
  makeSlider("color", "Color", "0 keeps the photo's colors"),
];

const LINE_KIND = makeChoice("kind", "Lines", { all: "All", form: "Form", ink: "Ink" }, { hint: "Form shows shape; ink is what was drawn" });

const SCALES = { auto: "Auto", native: "Native", "0.25": "25%", "0.5": "50%", "0.75": "75%", "1.5": "150%", "2.0": "200%", "4.0": "400%" };
const SCALE = makeSelect("scale", "Scale", SCALES, { hint: "The size that the network sees. A larger one keeps more detail, and is slower" });

const PAGES = { a6: "A6", a5: "A5", a4: "A4", a3: "A3", a2: "A2", a1: "A1", a0: "A0", letter: "Letter", legal: "Legal", tabloid: "Tabloid" };
const LINE_WIDTH = {
  name: "width", label: "Line width", type: "slider", min: 0, max: 12, step: 0.5, default: 0, zeroLabel: "Auto",
  toQuery: ({ width }) => width && { width },
};
const PAGE_CONTROLS = [
  makeChoice("background", "Background", { white: "White", black: "Black", transparent: "None" }),
  makeSelect("page", "Page", { "": "None", ...PAGES, custom: "Custom" }, {
    toQuery: ({ page, landscape, pageSize }) => page && { page: page === "custom" ? pageSize : page + (landscape ? "-landscape" : "") },
  }),
  makeToggle("landscape", "Landscape", { when: ({ page }) => page in PAGES, toQuery: () => null }),
  { name: "pageSize", label: "Page size", type: "text", default: "200x300mm", when: ({ page }) => page === "custom", toQuery: () => null },
  { name: "margin", label: "Margin in mm", type: "slider", min: 0, max: 50, step: 1, default: 15, when: ({ page }) => page },
];
const DRAWING_FORMATS = { png: { label: "PNG" }, svg: { label: "SVG" }, pdf: { label: "PDF", preview: "svg" } };

const MESH_LINE_KINDS = {
  contours: "Contours", "suggestive-contours": "Suggestive contours", ridges: "Ridges", valleys: "Valleys",
  "apparent-ridges": "Apparent ridges", boundaries: "Boundaries", creases: "Creases", intersections: "Intersections", markings: "Markings",
};
const CAMERA_CONTROLS = [
  {
    name: "view", label: "View", type: "presets", toQuery: () => null,
    presets: { Front: { turn: 0, tilt: 0 }, Side: { turn: 90, tilt: 0 }, Top: { turn: 0, tilt: 90 }, Reset: { turn: 30, tilt: 10 } },
  },
  { name: "turn", label: "Turn", type: "angle", min: -180, max: 180, default: 30 },
  { name: "tilt", label: "Tilt", type: "angle", min: -90, max: 90, default: 10 },
];

const makePointText = (name, label, hint) =>
  makeText(name, label, { hint, toQuery: (options) => options[name] && { [name]: options[name].split(",") } });

const isMap = ({ shade }) => shade === "normals" || shade === "depth";
const isPicture = (options) => !isMap(options);
const isTurntable = ({ format }) => format === "gif" || format === "mp4";
const FRAME_SIZES = { ...listChoices(512, 1024, 2048, "832x1216", "1216x832", "1920x1080"), custom: "Custom" };
const CONTROLNET = makeToggle("controlnet", "For ControlNet", { hint: "In the convention of its normal and depth models" });

const DEGREES_PER_PIXEL = 0.5;
export const clamp = (value, min, max) => Math.max(min, Math.min(max, value));

// A gesture maps the options at the start of a drag, and its offset in pixels, to new options. One with `getMarker`
// shows a point, as fractions of the image's size, which a press first moves to the pointer.
const ORBIT = {
  label: "The view. Drag it, or press the arrow keys, to turn the model",
  hint: "Drag to turn",
  apply: ({ turn, tilt }, right, down) => ({
    turn: ((((Math.round(turn - right * DEGREES_PER_PIXEL) + 180) % 360) + 360) % 360) - 180,
    tilt: clamp(Math.round(tilt + down * DEGREES_PER_PIXEL), -90, 90),
  }),
};

// The light is on a hemisphere over the drawing. `lightX` and `lightY` run from -1 to 1 across it, and y is up.
const roundLight = (value) => Math.round(100 * clamp(value, -1, 1)) / 100;
const getLightDirection = ({ lightX, lightY }) => [lightX, lightY, roundLight(Math.sqrt(Math.max(1 - lightX ** 2 - lightY ** 2, 0)))];
const MOVE_LIGHT = {
  label: "The lit drawing. Drag over it, or press the arrow keys, to move the light",
  hint: "Drag to move the light",
  getMarker: ({ lightX, lightY }) => [(1 + lightX) / 2, (1 - lightY) / 2],
  apply: ({ lightX, lightY }, right, down, { width, height }) => ({
    lightX: roundLight(lightX + (2 * right) / width),
    lightY: roundLight(lightY - (2 * down) / height),
  }),
};
const makeLightSlider = (name, label, value, toQuery) => ({ name, label, toQuery, type: "slider", min: -1, max: 1, step: 0.01, default: value });
const isSolid = ({ output }) => output === "solid";

const makeSample = (file, credit, thumbnail = file) => ({ file, credit, thumbnail });
const CLIP_ART = "Open Clip Art, public domain";

// `inputKind` selects the check in inputs.js. `makeQuery(input, options)` names the route and the input's parameter,
// and `getDraft(options)` returns the parameters that make a request fast.
export const TABS = {
  cartoon: {
    label: "Cartoon", title: "Turn a photo into a cartoon", noun: "photo", hint: "Several photos, or a directory, give a ZIP.",
    inputKind: "image",
    makeQuery: (photo) => ({ route: "cartoon", photo }),
    getDraft: ({ sticker }) => ({ size: "draft", format: sticker ? "png" : "jpg", colors: undefined }),
    controls: [
      ...STYLE_CONTROLS,
      makeSelect("colors", "Flat colors", { 0: "Auto", ...listChoices(2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64) }, {
        toQuery: ({ colors }) => Number(colors) && { colors },
      }),
      makeToggle("sticker", "Sticker", { hint: "Cuts out the subject", toQuery: ({ sticker }) => sticker && { background: "transparent" } }),
      ...restrictControls([
        { name: "border", label: "Border in pixels", type: "slider", min: 0, max: 120, step: 2, default: 12 },
        {
          name: "subject", label: "Subject", type: "point", default: null, hint: "Click what to keep",
          toQuery: ({ subject }, input) => subject?.inputKey === input.key && { subject: subject.point },
        },
      ], ({ sticker }) => sticker),
      ...markAdvanced(SCALE, makeSelect("model", "Model", { best: "Best", fast: "Fast" })),
    ],
    formats: {
      png: { label: "PNG" },
      jpg: { label: "JPEG", when: ({ sticker }) => !sticker },
      webp: { label: "WebP" },
      svg: { label: "SVG" },
      psd: { label: "PSD", preview: "png" },
      ora: { label: "ORA", preview: "png" },
    },
    samples: [
      makeSample("astronaut.jpg", "NASA, public domain"),
      makeSample("coffee.jpg", "Rachel Michetti, CC0"),
      makeSample("mountains.jpg", "Aitzol Berasategi, CC BY 4.0"),
    ],
  },
  lines: {
    label: "Lines", title: "Turn a cartoon into a line drawing", noun: "cartoon", hint: "Several cartoons, or a directory, give a ZIP.",
    inputKind: "image",
    makeQuery: (cartoon) => ({ route: "lines", cartoon }),
    getDraft: () => ({ size: "draft", format: "png" }),
    controls: [
      LINE_KIND,
      makeToggle("closed", "Close gaps", { hint: "For a coloring page, where a fill must not leak" }),
      LINE_WIDTH,
      ...PAGE_CONTROLS,
      ...markAdvanced(SCALE),
    ],
    formats: DRAWING_FORMATS,
    samples: [makeSample("house.png", CLIP_ART), makeSample("diver.png", CLIP_ART), makeSample("sailing.png", CLIP_ART)],
  },
  mesh: {
    label: "Mesh", title: "Draw a 3D model", noun: "model", hint: "GLB, glTF, OBJ, PLY, STL or OFF. Include its textures, as files, a directory or a ZIP.",
    inputKind: "mesh",
    makeQuery: (mesh) => ({ route: "mesh", mesh }),
    // Hatching is slow at any size, so its draft has only the lines.
    getDraft: ({ shade, hidesLines }) => ({
      draft: true, format: "png", turntable: undefined, ...(shade === "hatch" && { shade: "none", ...(hidesLines && { lines: undefined }) }),
    }),
    getGesture: ({ eye }) => (eye ? null : ORBIT),
    controls: [
      ...restrictControls(CAMERA_CONTROLS, ({ eye }) => !eye),
      { name: "turntable", label: "Frames", type: "slider", min: 12, max: 120, step: 12, default: 36, when: isTurntable },
      makeChoice("shade", "Shading", { none: "None", toon: "Toon", hatch: "Hatch", normals: "Normals", depth: "Depth" }),
      { ...CONTROLNET, when: isMap },
      {
        name: "lines", label: "Kinds of line", type: "checklist", choices: MESH_LINE_KINDS, default: [], hint: "With none checked, they are chosen for the model",
        toQuery: ({ lines }) => lines.length && { lines: lines.join() },
      },
      makeToggle("hidesLines", "Shading only", {
        when: ({ shade }) => shade === "toon" || shade === "hatch",
        toQuery: ({ hidesLines }) => hidesLines && { lines: "none" },
      }),
      LINE_WIDTH,
      makeSelect("size", "Size in pixels", FRAME_SIZES, { default: "1024", toQuery: ({ size, frameSize }) => ({ size: size === "custom" ? frameSize : size }) }),
      { name: "frameSize", label: "Width x height", type: "text", default: "1024x768", when: ({ size }) => size === "custom", toQuery: () => null },
      ...restrictControls(PAGE_CONTROLS, isPicture),
      makeChoice("up", "Upward axis", { y: "Y", z: "Z" }),
      makeToggle("ortho", "Orthographic"),
      ...markAdvanced(
        { name: "fov", label: "Field of view", type: "slider", min: 1, max: 170, step: 1, default: 30, hint: "In degrees", when: ({ ortho, eye }) => !ortho || eye },
        makePointText("eye", "Camera position", "X,Y,Z in the model's units, instead of Turn and Tilt"),
        makePointText("target", "Camera target", "X,Y,Z of the point to look at"),
        makeSelect("subdivide", "Subdivisions", { auto: "Auto", ...listChoices(0, 1, 2, 3, 4, 5) }, { default: "auto" }),
        makeText("feature_size", "Feature size", {
          hint: "A length in the model's units. A larger one draws more ridges, valleys and suggestive contours",
          toQuery: ({ feature_size }) => feature_size && { feature_size },
        }),
        makeToggle("raw", "Raw lines", { hint: "The published definitions, with no cleanup" }),
      ),
    ],
    formats: {
      png: DRAWING_FORMATS.png,
      svg: { ...DRAWING_FORMATS.svg, when: isPicture },
      pdf: { ...DRAWING_FORMATS.pdf, when: isPicture },
      gif: { label: "GIF turntable" },
      mp4: { label: "MP4 turntable", preview: "gif", when: (options) => isMap(options) || options.background !== "transparent" },
    },
    samples: [makeSample("cow.off", "CGAL, CC0", "cow.png"), makeSample("coupling.off", "CGAL, CC0", "coupling.png")],
  },
  shape: {
    label: "Shape", title: "Give a drawing a 3D shape", noun: "drawing", hint: "One whole figure, on a plain or transparent background.",
    inputKind: "image",
    makeQuery: (drawing) => ({ route: "shape", drawing }),
    getDraft: () => ({ size: "draft", format: "png" }),
    getGesture: ({ output }) => ({ lit: MOVE_LIGHT, solid: ORBIT })[output],
    controls: [
      makeChoice("output", "Make", { lit: "Lit", solid: "Solid", normals: "Normals", depth: "Depth", mask: "Mask" }),
      ...restrictControls([
        makeLightSlider("lightX", "Light from the right", -0.5, (options) => ({ light: getLightDirection(options) })),
        makeLightSlider("lightY", "Light from above", 0.6, () => null),
      ], ({ output }) => output === "lit"),
      ...restrictControls([...CAMERA_CONTROLS, makeToggle("relief", "Flat back", { hint: "A relief, for printing" })], isSolid),
      { ...CONTROLNET, when: ({ output }) => output === "normals" || output === "depth" },
    ],
    formats: {
      glb: { label: "GLB", preview: "png", when: isSolid },
      obj: { label: "OBJ", preview: "png", when: isSolid },
      stl: { label: "STL", preview: "png", when: isSolid },
      png: { label: "PNG" },
    },
    samples: [makeSample("cow-drawing.png", "From CGAL's mesh, CC0")],
  },
  video: {
    label: "Video", title: "Turn a clip into a cartoon", noun: "clip", hint: "A short video, or an animated GIF.",
    inputKind: "clip",
    // The stage shows one frame. jobs.js sends the same options to /api/videos.
    makeQuery: ({ frame }, { job }) => ({
      job: undefined,
      ...(job === "lines" ? { route: "lines", cartoon: frame, format: "png" } : { route: "cartoon", photo: frame, model: "fast", format: "jpg" }),
    }),
    getDraft: () => ({ size: "draft" }),
    controls: [
      makeChoice("job", "Make", { cartoon: "A cartoon", lines: "Lines" }),
      ...restrictControls(STYLE_CONTROLS, ({ job }) => job === "cartoon"),
      ...restrictControls([LINE_KIND], ({ job }) => job === "lines"),
      ...markAdvanced(SCALE),
    ],
    formats: { mp4: { label: "MP4" }, webm: { label: "WebM" }, gif: { label: "GIF" } },
    samples: [makeSample("mountains.mp4", "Aitzol Berasategi, CC BY 4.0", "mountains.jpg")],
  },
};
