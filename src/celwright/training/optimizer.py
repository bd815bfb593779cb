"""One optimizer per network: Muon for the inner convolutions with AdamW for the rest, or pix2pix's Adam."""

import torch
from torch import Tensor, nn

from celwright.training.recipe import Schedule

MIN_MUON_WIDTH = 32


def as_matrix(weight: Tensor) -> Tensor:
    """View `weight` as a matrix with one row per output channel. A 4D kernel must be channels-last."""
    return (weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight).view(len(weight), -1)


class Optimizer:
    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        self.network, self.schedule = network, schedule
        trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        # Muon takes only matrices, and the fused Adam copies whatever is not contiguous, so both are given views.
        self.views = {weight: as_matrix(weight.detach()) for weight in trained}
        is_muon = schedule.optimizer == "muon"
        inner = [weight for weight in trained if weight.ndim == 4 and min(weight.shape[:2]) >= MIN_MUON_WIDTH]
        muon_views = {weight: self.views[weight] for weight in inner if is_muon}
        adam_views = [view for weight, view in self.views.items() if weight not in muon_views]
        betas = (0.9, 0.99) if is_muon else (0.5, 0.999)
        adam = torch.optim.AdamW(adam_views, betas=betas, weight_decay=0, fused=True)
        self.optimizers: dict[str, torch.optim.Optimizer] = {"adam": adam}
        if muon_views:
            matrices, decay = list(muon_views.values()), schedule.weight_decay
            self.optimizers["muon"] = torch.optim.Muon(matrices, weight_decay=decay, adjust_lr_fn="match_rms_adamw")

    def compute_learning_rate(self, image_count: int) -> float:
        """The trapezoidal schedule: linear warmup, a constant rate, then linear decay to 0."""
        warmup = (image_count + 1) / (self.schedule.warmup_images + 1)
        decay = (1 - image_count / self.schedule.images) / self.schedule.decay_share
        return self.schedule.learning_rate * min(warmup, 1, decay)

    def step(self, loss: Tensor, image_count: int) -> None:
        self.network.zero_grad()
        torch.autograd.backward(loss)
        if max_norm := self.schedule.max_gradient_norm or float(self.schedule.optimizer == "muon"):
            nn.utils.clip_grad_norm_(self.network.parameters(), max_norm)
        for weight, view in self.views.items():
            view.grad = None if weight.grad is None else as_matrix(weight.grad)
        for optimizer in self.optimizers.values():
            optimizer.param_groups[0]["lr"] = self.compute_learning_rate(image_count)
            optimizer.step()

    def state_dict(self) -> dict[str, Tensor]:
        return {
            f"{name}.{index}.{key}": value
            for name, optimizer in self.optimizers.items()
            for index, values in optimizer.state_dict()["state"].items()
            for key, value in values.items()
        }

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        for name, optimizer in self.optimizers.items():
            stored = optimizer.state_dict()
            for path, value in tensors.items():
                owner, index, key = path.split(".")
                if owner == name:
                    stored["state"].setdefault(int(index), {})[key] = value
            optimizer.load_state_dict(stored)
