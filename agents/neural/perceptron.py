"""The network of `neural-linear`: one hidden layer, trained on squared error."""

import numpy as np
import torch

from mocrb.agents.neural.network import Network, linear
from mocrb.threads import one_torch_thread


class Perceptron(Network):
    def __init__(self, n_inputs: int, n_hidden: int, rng: np.random.Generator) -> None:
        self.hidden, self.output = linear(n_inputs, n_hidden, 0.3, rng), linear(n_hidden, 1, 0.1, rng)
        self.model = torch.nn.Sequential(self.hidden, torch.nn.ReLU(), self.output)
        optimizer = torch.optim.RMSprop(self.model.parameters(), alpha=0.9)
        super().__init__({"hidden": self.hidden, "output": self.output}, optimizer, moments=("square_avg",))

    def hidden_weights(self) -> np.ndarray:
        """(hidden, inputs + 1), with the biases last."""
        return np.column_stack([self.hidden.weight.detach().numpy(), self.hidden.bias.detach().numpy()]).astype(float)

    def train(self, inputs: np.ndarray, targets: np.ndarray, batches: np.ndarray, learning_rate: float) -> None:
        """A step for each row of indices in `batches`. The rate starts afresh, and decays with the steps."""
        with one_torch_thread(), torch.enable_grad():
            for step, batch in enumerate(batches):
                self.optimizer.param_groups[0]["lr"] = learning_rate / (1 + step / 2)
                self.optimizer.zero_grad()
                errors = self.model(torch.from_numpy(inputs[batch]))[:, 0] - torch.from_numpy(targets[batch])
                errors.square().mean().backward()
                self.optimizer.step()

    def moments_of(self, inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Y'Y, where Y's columns are the hidden units, 1 and the target."""
        with one_torch_thread(), torch.no_grad():
            total = torch.zeros((self.hidden.out_features + 2,) * 2, dtype=torch.float64)
            for rows, values in zip(*(torch.from_numpy(each).split(2048) for each in (inputs, targets)), strict=True):
                columns = torch.column_stack([self.model[:2](rows), torch.ones(len(rows)), values]).double()
                total += columns.T @ columns
        return total.numpy()
