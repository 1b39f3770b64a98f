"""Train RecTools' SASRec without end, and print a line of JSON with the visitors' lists after each epoch.

`benchmarks.sasrec` starts and stops this script. It imports nothing of the project, because RecTools needs NumPy 1
and so an interpreter of its own. Its one argument is a JSON file of `interactions`, `visitors`, `k` and `model`.
"""

import json
import logging
import sys
import time
import warnings
from pathlib import Path

import pandas as pd
import torch
from pytorch_lightning import seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from rectools.models.nn.transformers.lightning import TransformerLightningModule


class UnpaddedSoftmax(TransformerLightningModule):
    """RecTools' softmax loss, without the logits of positions that have no weight: most are padding."""

    def training_step(self, batch: dict[str, torch.Tensor], batch_idx: int) -> torch.Tensor:
        items, counted = self.torch_model.item_model.get_all_embeddings(), batch["yw"] > 0
        logits = self.torch_model.encode_sessions(batch, items)[counted] @ items.T
        losses = torch.nn.functional.cross_entropy(logits, batch["y"][counted], reduction="none")
        return losses @ batch["yw"][counted] / counted.sum().clamp(min=1)


def main() -> None:
    task = json.loads(Path(sys.argv[1]).read_text())
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # old ratings have tiny weights, whose gradients would be slow to multiply
    seed_everything(0, verbose=False)
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")  # every epoch would repeat them: visitors whom it cannot rank, and deprecations
    dataset = Dataset.construct(pd.DataFrame(task["interactions"]))
    model, seconds = SASRecModel(loss="softmax", lightning_module_type=UnpaddedSoftmax, **task["model"]), 0.0
    while True:
        start = time.process_time()
        model.fit_partial(dataset, min_epochs=1, max_epochs=1)
        seconds += time.process_time() - start
        found = model.recommend(
            task["visitors"], dataset, task["k"], filter_viewed=True, on_unsupported_targets="ignore"
        )
        lists = found.groupby(Columns.User)[Columns.Item].agg(list).to_dict()
        print(json.dumps({"seconds": seconds, "lists": lists}), flush=True)


if __name__ == "__main__":
    main()
