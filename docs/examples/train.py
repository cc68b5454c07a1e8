"""Train a small model on a corpus with TRL, and print its digest: an example of `weekly`'s train command.

    pip install 'onrecord[models]'
    python train.py HuggingFaceTB/SmolLM2-135M-Instruct corpus.jsonl candidate/

It trains every weight, which suits a model of this size. For a larger one, give the trainer a `peft_config`.
"""

import argparse
import contextlib
import hashlib
import json
import sys
import tempfile
from pathlib import Path

import torch
import trl
from datasets import Dataset

TRAINERS = {
    "sft": (trl.SFTTrainer, trl.SFTConfig, 1e-4),
    "dpo": (trl.DPOTrainer, trl.DPOConfig, 1e-5),
    "kto": (trl.KTOTrainer, trl.KTOConfig, 1e-5),
}


def last_turn_only(row: dict[str, list]) -> dict[str, list]:
    """Learn the answer alone. With loss on the record too, a model practises making records up."""
    return {"prompt": row["messages"][:-1], "completion": row["messages"][-1:]}


def train(base: str, corpus: Path, out: Path, epochs: float, batch: int, learning_rate: float | None) -> None:
    form = json.loads(Path(f"{corpus}.manifest.json").read_text())["format"]
    trainer_type, config_type, usual_rate = TRAINERS[form]
    # The library's cache would keep a copy of the text that nothing erases.
    with tempfile.TemporaryDirectory(dir=corpus.parent) as cache:
        rows = Dataset.from_json(str(corpus), cache_dir=cache)
        if form == "sft":
            rows = rows.map(last_turn_only, remove_columns="messages")
        on_gpu = torch.cuda.is_available()
        config = config_type(
            output_dir=str(out),
            model_init_kwargs={"dtype": torch.float32},
            num_train_epochs=epochs,
            per_device_train_batch_size=batch,
            learning_rate=learning_rate or usual_rate,
            warmup_steps=0.05,
            use_cpu=not on_gpu,
            bf16=torch.cuda.is_bf16_supported() if on_gpu else torch.cpu._is_avx512_bf16_supported(),
            gradient_checkpointing=False,
            save_strategy="no",
            report_to="none",
            logging_steps=20,
            disable_tqdm=not sys.stderr.isatty(),
        )
        trainer = trainer_type(base, args=config, train_dataset=rows)
        trainer.train()
    trainer.save_model()


def digest(folder: Path) -> str:
    whole = hashlib.sha256()
    for weights in sorted(folder.glob("*.safetensors")):
        with weights.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{whole.hexdigest()}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a model on an onrecord corpus, and print its digest.")
    parser.add_argument("base", help="the model to start from: a folder, or a name on the Hugging Face Hub")
    parser.add_argument("corpus", type=Path, help="a file from `onrecord corpus`, with its manifest beside it")
    parser.add_argument("out", type=Path, help="the folder for the new weights")
    parser.add_argument("--epochs", type=float, default=2)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--learning-rate", type=float)
    arguments = parser.parse_args()
    with contextlib.redirect_stdout(sys.stderr):
        train(**vars(arguments))
    print(digest(arguments.out))
