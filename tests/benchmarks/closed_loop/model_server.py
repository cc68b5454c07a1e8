"""A small OpenAI-compatible server on loopback that batches what is waiting, which a CPU needs to be of any use.

A request's `model` names a folder of weights under the folder that the server is given.
"""

import asyncio
import sys
from functools import lru_cache
from pathlib import Path

import torch
from aiohttp import web
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

MOST_IN_A_BATCH = 48
DTYPE = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


@lru_cache(maxsize=2)
def load(folder):
    logging.disable_progress_bar()
    tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
    return tokenizer, AutoModelForCausalLM.from_pretrained(folder, dtype=DTYPE).eval()


@torch.inference_mode()
def complete(folder, chats, temperature, max_tokens):
    """Each chat's reply and finish reason. Equal chats are read once, and a finished reply leaves the batch."""
    tokenizer, model = load(folder)
    texts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
    distinct = list(dict.fromkeys(texts))
    tokens, mask = tokenizer(distinct, padding=True, add_special_tokens=False, return_tensors="pt").values()
    step = model(tokens, attention_mask=mask, position_ids=(mask.cumsum(1) - 1).clamp(min=0), logits_to_keep=1)
    rows, going = torch.tensor([distinct.index(text) for text in texts]), torch.arange(len(texts))
    cache, logits, mask = step.past_key_values, step.logits[rows, -1], mask[rows]
    cache.batch_select_indices(rows)
    replies = [[] for _ in texts]
    for _ in range(max_tokens):
        likeliest = logits.float().topk(50)
        drawn = torch.multinomial((likeliest.values / max(temperature, 1e-4)).softmax(-1), 1)
        tokens = likeliest.indices.gather(1, drawn)
        rows = (tokens[:, 0] != tokenizer.eos_token_id).nonzero()[:, 0]
        if len(rows) < len(going):
            cache.batch_select_indices(rows)
            going, tokens, mask = going[rows], tokens[rows], mask[rows]
        if not len(going):
            break
        for place, token in zip(going.tolist(), tokens[:, 0].tolist(), strict=True):
            replies[place].append(token)
        positions, mask = mask.sum(1, keepdim=True), torch.nn.functional.pad(mask, (0, 1), value=1)
        logits = model(tokens, attention_mask=mask, position_ids=positions, cache=cache).logits[:, -1]
    return [(tokenizer.decode(reply), "length" if len(reply) == max_tokens else "stop") for reply in replies]


async def serve(root):
    waiting, arrived = [], asyncio.Event()

    async def chat(request):
        body = await request.json()
        if body["model"] not in {folder.name for folder in root.iterdir()}:
            raise web.HTTPNotFound
        setting = (root / body["model"], body.get("temperature", 1.0), body.get("max_tokens", 64))
        waiting.append((setting, body["messages"], done := asyncio.get_running_loop().create_future()))
        arrived.set()
        text, finish = await done
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
        return web.json_response({"object": "chat.completion", "model": body["model"], "choices": [choice]})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", chat)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}/v1", flush=True)
    while await arrived.wait():
        seen = 0
        while seen < len(waiting) < MOST_IN_A_BATCH:
            seen = len(waiting)
            await asyncio.sleep(0.01 if seen == 1 else 0.1)
        folder, *sampling = setting = waiting[0][0]
        batch = [job for job in waiting if job[0] == setting][:MOST_IN_A_BATCH]
        replies = await asyncio.to_thread(complete, folder, [messages for _, messages, _ in batch], *sampling)
        for job, reply in zip(batch, replies, strict=True):
            waiting.remove(job)
            job[2].set_result(reply)
        if not waiting:
            arrived.clear()


if __name__ == "__main__":
    torch.manual_seed(0)
    asyncio.run(serve(Path(sys.argv[1])))
