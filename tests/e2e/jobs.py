"""Generates torch.profiler traces of made-up jobs whose sizes vary. No recording is like them."""

import dataclasses
import random

from traces import kernel

ADAM = "void at::native::multi_tensor_apply_kernel<FusedAdamMathFunctor<float, 4>>(int)"
NORM = "void at::native::vectorized_layer_norm_kernel<c10::BFloat16>(int)"
NORM_BACKWARD = "void at::native::layer_norm_backward_kernel<c10::BFloat16>(int)"
EMBED, LOSS = "embed_tokens", "cross_entropy_loss"


@dataclasses.dataclass
class Job:
    """Microseconds are for a thousand tokens."""

    steps: int = 120
    tokens: tuple[int, int] = (2000, 6000)
    micro_batches: int = 1
    layers: int = 3
    gate_us: float = 40
    gate_block: int = 1024
    persistent_us: float = 60  # Its grid is the same at any size.
    matmul_us: float = 100
    matmul: str = "nvjet_tst_{tile}x128_64x4_2x1_v_bz_TNT"
    wait_us: float = 0  # In each step.
    evaluate_every: int = 0
    score_us: float = 50
    slowness: float = 1
    adam_us: float = 80
    activations: int = 0  # More kernels in each layer's forward pass.
    recompute: bool = False
    stall_us: float = 0  # In every eighth step.

    def events(self, seed):
        self.rng, self.made, self.at = random.Random(seed), [], 1
        for step in range(self.steps):
            self.at += self.wait_us + self.stall_us * (step % 8 == 4)
            for _ in range(self.micro_batches):
                self.backward(self.forward())
            for grid, micros in ((320, self.adam_us), (320, self.adam_us), (77, self.adam_us / 4)):
                self.launch(ADAM, micros, grid)
            for _ in range(8 if self.evaluate_every and step % self.evaluate_every == 0 else 0):
                tokens = self.forward()
                self.launch("score_predictions", self.score_us * tokens / 1000, tokens)
        return self.made

    def launch(self, name, micros, grid, **args):
        micros = round(self.slowness * (3 + micros) * self.rng.gauss(1, 0.004), 3)
        self.made.append(kernel(name, round(self.at, 3), micros, grid, **args))
        self.at += micros + 2

    def multiply(self, tokens):
        name = self.matmul.format(tile=128 + 16 * (tokens // 300 % 7))
        self.launch(name, self.matmul_us * tokens / 1000, 132)

    def layer(self, tokens):
        self.launch(NORM, tokens / 50, tokens)
        self.multiply(tokens)
        blocks, registers = tokens * 2048 // self.gate_block, 20 + self.gate_block // 128
        resources = {"registers per thread": registers}
        self.launch("gate", self.gate_us * tokens / 1000, blocks, **resources)
        self.launch("persistent", self.persistent_us * tokens / 1000, 132)
        for index in range(self.activations):
            self.launch(f"activation_{index}x", tokens / 200, tokens)

    def forward(self):
        tokens = self.rng.randint(*self.tokens)
        self.launch(EMBED, tokens / 200, tokens // 4)
        for _ in range(self.layers):
            self.layer(tokens)
        self.launch(LOSS, tokens / 100, tokens)
        return tokens

    def backward(self, tokens):
        for _ in range(self.layers):
            if self.recompute:
                self.layer(tokens)
            self.multiply(tokens)
            self.multiply(tokens)
            self.launch(NORM_BACKWARD, tokens / 30, tokens)


@dataclasses.dataclass
class Server(Job):
    """Each step is a request, whose prompt takes more kinds of kernel than its answer does."""

    answer_tokens: tuple[int, int] = (5, 12)

    def events(self, seed):
        self.rng, self.made, self.at = random.Random(seed), [], 1
        for _ in range(self.steps):
            for index in range(8):
                self.launch(f"prepare_{index}x", 10, 4)
            for _ in range(self.rng.randint(*self.answer_tokens)):
                for _ in range(self.layers):
                    self.launch("attend", 30, 32)
                    self.launch("project", 20, 16)
                self.launch("sample", 5, 1)
        return self.made
