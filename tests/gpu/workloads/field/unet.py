"""Trains a small diffusion U-Net with attention.      python unet.py [name=value ...]"""

import dataclasses
import json
import random
import tempfile

import torch
import torch.utils.checkpoint
from torch import nn
from torch.nn import functional

from harness import DEVICE, Common, loop, settings


@dataclasses.dataclass
class Settings(Common):
    batch: int = 48
    width: int = 128
    autocast: bool = True
    fused_attention: bool = True
    checkpointing: bool = False
    dump_metrics: bool = False  # Writes its whole history as JSON in each step.
    save_often: bool = False
    empty_cache: bool = False
    shuffle: bool = False  # Shuffles a long list in Python in each step.


class Residual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.first = nn.Sequential(
            nn.GroupNorm(32, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1)
        )
        self.second = nn.Sequential(
            nn.GroupNorm(32, outputs), nn.SiLU(), nn.Conv2d(outputs, outputs, 3, padding=1)
        )
        self.time, self.skip = nn.Linear(256, outputs), nn.Conv2d(inputs, outputs, 1)

    def forward(self, x, time):
        return self.skip(x) + self.second(self.first(x) + self.time(time)[:, :, None, None])


class Attention(nn.Module):
    def __init__(self, width, fused):
        super().__init__()
        self.norm, self.fused = nn.LayerNorm(width), fused
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x, _):
        tokens = x.flatten(2).transpose(1, 2)
        q, k, v = self.qkv(self.norm(tokens)).unflatten(2, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        if self.fused:
            mixed = functional.scaled_dot_product_attention(q, k, v)
        else:
            mixed = (q @ k.transpose(2, 3) / 8).softmax(-1) @ v
        return x + self.out(mixed.transpose(1, 2).flatten(2)).transpose(1, 2).reshape(x.shape)


class UNet(nn.Module):
    def __init__(self, s):
        super().__init__()
        w, self.checkpointing = s.width, s.checkpointing
        self.time = nn.Sequential(nn.Linear(1, 256), nn.SiLU(), nn.Linear(256, 256))
        self.enter, self.leave = nn.Conv2d(8, w, 3, padding=1), nn.Conv2d(w, 8, 3, padding=1)
        self.down = nn.ModuleList([Residual(w, w), Residual(w, 2 * w), Residual(2 * w, 4 * w)])
        self.up = nn.ModuleList([Residual(6 * w, 2 * w), Residual(3 * w, w)])
        self.attention = nn.ModuleList(Attention(n * w, s.fused_attention) for n in (2, 4, 2))

    def run(self, block, x, time):
        if self.checkpointing:
            return torch.utils.checkpoint.checkpoint(block, x, time, use_reentrant=False)
        return block(x, time)

    def forward(self, x, steps):
        time, skips = self.time(steps), []
        x = self.run(self.down[0], self.enter(x), time)
        for block, attention in zip(self.down[1:], self.attention, strict=False):
            skips.append(x)
            x = self.run(attention, self.run(block, functional.avg_pool2d(x, 2), time), time)
        for block in self.up:
            x = torch.cat([functional.interpolate(x, scale_factor=2), skips.pop()], 1)
            x = self.run(block, x, time)
            if skips:
                x = self.run(self.attention[2], x, time)
        return self.leave(x)


def main():
    s = settings(Settings)
    model = UNet(s).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    history = [{"step": at, "loss": random.random()} for at in range(20_000)]
    order = list(range(200_000))

    def step(_):
        latents, noise = torch.randn(2, s.batch, 8, 64, 64, device=DEVICE)
        steps = torch.rand(s.batch, 1, device=DEVICE)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=s.autocast):
            guess = model(torch.lerp(latents, noise, steps[:, :, None, None]), steps)
        functional.mse_loss(guess.float(), noise).backward()
        optimizer.step()
        optimizer.zero_grad()
        if s.dump_metrics:
            with tempfile.TemporaryFile("w") as file:
                json.dump(history, file)
        if s.save_often:
            with tempfile.TemporaryFile() as file:
                torch.save(model.state_dict(), file)
        if s.empty_cache:
            torch.cuda.empty_cache()
        if s.shuffle:
            random.shuffle(order)
        return s.batch

    loop(s, step)


if __name__ == "__main__":
    main()
