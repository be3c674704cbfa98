"""`rlaudit perturb`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from rlaudit.core.config import command
from rlaudit.core.errors import InputError
from rlaudit.core.output import Output, open_output
from rlaudit.core.result import Provenance
from rlaudit.core.store import Store
from rlaudit.data.items import Item, read_items
from rlaudit.perturb.chat import ChatRequest, ChatServer
from rlaudit.perturb.config import PerturbConfig
from rlaudit.perturb.model_written import Outcome, write_variants
from rlaudit.perturb.page import perturb_page
from rlaudit.perturb.result import ALTERED, VARIANTS, PerturbResult
from rlaudit.perturb.variants import ItemVariants, vary_item


def _vary_by_rule(config: PerturbConfig, items: list[Item]) -> list[ItemVariants]:
    """A variant that is itself one of the benchmark's questions is not fresh, and is dropped."""
    questions, varied = {item.question for item in items}, []
    for done, item in enumerate(items):
        config.on_progress("Making variants", done, len(items))
        entry = vary_item(item, config.variants, config.seed)
        fresh = [variant for variant in entry.variants if variant.question not in questions]
        varied.append(replace(entry, variants=fresh))
    return varied


def _vary_by_model(
    config: PerturbConfig, varied: list[ItemVariants], server: ChatServer, output: Output
) -> tuple[list[ItemVariants], Counter[Outcome]]:
    """A model's variants have new answers, so they take the place of an item's surface variants."""
    with Store(output.cache("replies"), ChatServer) as store:

        def ask(stage: str, requests: Sequence[ChatRequest]) -> list[str]:
            return server.ask(requests, store, partial(config.on_progress, stage))

        wanting = {index: entry.item for index, entry in enumerate(varied) if entry.reason}
        kept, outcomes = write_variants(
            wanting, config.variants, config.solutions, config.seed, ask
        )
    varied = [replace(e, variants=kept.get(index, e.variants)) for index, e in enumerate(varied)]
    return varied, outcomes


@command(PerturbConfig)
def perturb(config: PerturbConfig) -> PerturbResult:
    """Makes variants of a benchmark's items, writes them into `out`, and returns them.

    The options are those of `rlaudit perturb --help`. Raises `InputError` for bad input.
    """
    server = ChatServer(config.server, config.server_model or "") if config.server else None
    bench = read_items(config.bench)
    if not bench.items:
        raise InputError("--bench has no items.")
    with open_output(config.out, VARIANTS, ALTERED) as output:
        if any(Path(path).resolve() == (config.out / VARIANTS).resolve() for path in bench.digests):
            raise InputError(
                f"--bench {config.out / VARIANTS} would be replaced. Choose another --out."
            )
        varied, outcomes = _vary_by_rule(config, bench.items), None
        if server:
            varied, outcomes = _vary_by_model(config, varied, server, output)
        provenance = Provenance.of(config, bench.digests)
        result = PerturbResult(config.out, varied, outcomes, bench.left_out, provenance=provenance)
        encode = msgspec.json.Encoder(enc_hook=str).encode_lines
        files = {VARIANTS: encode(result.variants), ALTERED: encode(result.altered)}
        output.publish(result, {"items": result.items}, perturb_page(result, config.bench), files)
    return result
