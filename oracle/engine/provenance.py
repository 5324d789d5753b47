"""This module records which weights, versions and device a result came from."""

import torch

from oracle.core.provenance import Provenance, digest_of
from oracle.engine.devices import describe_device
from oracle.engine.models.black_boxes import OnnxModel
from oracle.engine.models.classifier import Classifier


def provenance_of(classifier: Classifier, device: torch.device, data: str) -> Provenance:
    """Return the provenance of a result on the data with this hash."""
    weights = weights_digest(classifier)
    return Provenance.here(torch=str(torch.__version__), device=describe_device(device), weights=weights, data=data)


def weights_digest(classifier: Classifier) -> str:
    """Return the hash of a network's values, whatever file they came from. A function shows none, and gets a blank."""
    network = classifier.network
    if isinstance(network, OnnxModel):
        return network.digest
    tensors = [each for each in (*network.parameters(), *network.buffers()) if not each.is_quantized]
    values = (each.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data for each in tensors)
    return digest_of(values) if tensors else ""
