"""Train a small model on a corpus with TRL, and print its digest: an example of `weekly`'s train command.

    pip install 'onrecord[models]'
    python train.py HuggingFaceTB/SmolLM2-135M-Instruct corpus.jsonl candidate/

The settings suit a model of this size. For a larger one, lower the rate and give the trainer a `peft_config`.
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
from transformers import AutoModelForCausalLM, PreTrainedModel

TRAINERS = {
    "sft": (trl.SFTTrainer, trl.SFTConfig, {"learning_rate": 4e-4, "train_sampling_strategy": "group_by_length"}),
    "dpo": (trl.DPOTrainer, trl.DPOConfig, {"learning_rate": 2e-5}),
    "kto": (trl.KTOTrainer, trl.KTOConfig, {"learning_rate": 2e-5}),
}


def last_turn_only(row: dict[str, list]) -> dict[str, list]:
    """Learn the answer alone. With loss on the record too, a model practises making records up."""
    return {"prompt": row["messages"][:-1], "completion": row["messages"][-1:]}


def upper_layers(base: str, frozen_share: float) -> PreTrainedModel:
    """The model with its embeddings and lower layers frozen, which saves time and keeps most of what it knows."""
    model = AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32, attn_implementation="eager")
    layers = model.model.layers
    for part in (model.get_input_embeddings(), *layers[: round(frozen_share * len(layers))]):
        part.requires_grad_(False)
    return model


def train(base: str, corpus: Path, out: Path, epochs: float, batch: int, rate: float | None, frozen: float) -> None:
    form = json.loads(Path(f"{corpus}.manifest.json").read_text())["format"]
    trainer_type, config_type, settings = TRAINERS[form]
    on_gpu = torch.cuda.is_available()
    config = config_type(
        **settings | ({"learning_rate": rate} if rate else {}),
        output_dir=str(out),
        num_train_epochs=epochs,
        per_device_train_batch_size=batch,
        warmup_steps=0.05,
        use_cpu=not on_gpu,
        bf16=torch.cuda.is_bf16_supported() if on_gpu else torch.cpu._is_avx512_bf16_supported(),
        gradient_checkpointing=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=not sys.stderr.isatty(),
    )
    # The library's own cache would keep a copy of the text that nothing erases.
    with tempfile.TemporaryDirectory(dir=corpus.parent) as cache:
        rows = Dataset.from_json(str(corpus), cache_dir=cache)
        if form == "sft":
            rows = rows.map(last_turn_only, remove_columns="messages")
        trainer = trainer_type(upper_layers(base, frozen), args=config, train_dataset=rows)
        trainer.train()
    trainer.model.config.use_cache = True  # Training turns it off, and serving wants it.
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
    parser.add_argument("--rate", type=float, help="the learning rate")
    parser.add_argument("--frozen", type=float, default=0.4, help="the share of layers, from the bottom, to leave be")
    arguments = parser.parse_args()
    torch.set_float32_matmul_precision("medium")
    with contextlib.redirect_stdout(sys.stderr):
        train(**vars(arguments))
    print(digest(arguments.out))
