"""This module fits a file's tensors to a network, whatever wrapped the network when they were saved."""

import re
from collections.abc import Iterable, Mapping

from torch import Tensor, nn

from oracle.core.readers.as_read import AsRead, listed

AVERAGED = re.compile(r"(?i)(?<![a-z])(ema|swa|averaged?)(?![a-z])")
WRAPPERS = re.compile(r"(?<![^.])(_orig_mod|_checkpoint_wrapped_module|_fsdp_wrapped_module)\.")
UNUSED = re.compile(r"(AuxLogits|aux[12])\..*|(.*\.)?(total_ops|total_params|num_batches_tracked|n_averaged)")
# A tensor of such a name changes what the network computes, so it cannot be dropped.
STRUCTURAL = re.compile(r".*(token|embed|norm(?!ali[sz])|head_dist|pre_logits).*")


class MisfitError(Exception):
    """The tensors are not this network's. The message says why."""


def own_tensors(wanted: Mapping[str, Tensor], given: Mapping[str, Tensor], as_read: AsRead) -> dict[str, Tensor]:
    """Return the tensors under the prefix that holds most of the `wanted` keys, without that prefix."""
    given = {key if key in wanted else WRAPPERS.sub("", key): tensor for key, tensor in given.items()}
    if not any(".module." in key for key in wanted):  # DataParallel may have wrapped just a part
        given = {key.replace(".module.", "."): tensor for key, tensor in given.items()}
    found: dict[str, int] = {}
    for key in given:
        for start in (0, *(dot.end() for dot in re.finditer(r"\.", key))):
            if key[start:] in wanted:
                found[key[:start]] = found.get(key[:start], 0) + 1
    best = [prefix for prefix, count in found.items() if count == max(found.values())] or [""]
    if len(best) > 1 and 2 * found[best[0]] > len(wanted):
        chosen = averaged_one(best)
        if chosen is None:
            raise MisfitError(f"it holds several sets of weights ({listed(best)}); name one with --weights-key")
        as_read.notes.append(
            f"Of the weights under {listed(best)}, the averaged ones were used. Choose with --weights-key."
        )
        best = [chosen]
    prefix = best[0]
    if prefix:
        as_read.notes.append(f"The prefix {prefix!r} was removed from its keys.")
    if outside := [key for key in given if not key.startswith(prefix) and not UNUSED.fullmatch(key)]:
        as_read.warnings.append(f"These tensors lie outside the network, and were not used: {listed(outside, 4)}.")
    return {key.removeprefix(prefix): tensor for key, tensor in given.items() if key.startswith(prefix)}


def averaged_one(names: Iterable[str]) -> str | None:
    """Return the one name that marks averaged weights, which timm too prefers, or None if there is not just one."""
    averaged = [name for name in names if AVERAGED.search(name)]
    return averaged[0] if len(averaged) == 1 else None


def load_into(network: nn.Module, given: Mapping[str, Tensor], as_read: AsRead) -> None:
    """Load the tensors. Stray ones are reported, and anything else that does not fit raises a MisfitError."""
    wanted = network.state_dict()
    tensors = own_tensors(wanted, given, as_read)
    for key, tensor in tensors.items():
        if key in wanted and tensor.shape != wanted[key].shape:
            raise MisfitError(f"{key} has shape {tuple(tensor.shape)} where {tuple(wanted[key].shape)} is needed")
    try:
        missing, spare = network.load_state_dict(tensors, strict=False)
    except RuntimeError as error:  # a sparse or quantised tensor cannot be copied
        raise MisfitError(" ".join(str(error).split())[:300]) from error
    spare = [key for key in spare if not UNUSED.fullmatch(key)]
    if missing:
        instead = f", and it has {spare[0]} instead" if spare else ""
        raise MisfitError(f"{len(missing)} tensors are missing, the first being {missing[0]}{instead}")
    parts = {re.sub(r"\d+", "", key.partition(".")[0]) for key in wanted}
    if inside := [
        key for key in spare if re.sub(r"\d+", "", key.partition(".")[0]) in parts or STRUCTURAL.fullmatch(key)
    ]:
        raise MisfitError(f"{len(inside)} tensors have no place, the first being {inside[0]}")
    if spare:
        as_read.warnings.append(f"These tensors have no place in the network, and were not used: {listed(spare, 4)}.")
