"""Definitions that a written module gets when it needs them, as it may depend on nothing but PyTorch."""

HELPERS = {
    "Scale": '''
class Scale(nn.Module):
    """A scale and a shift for each channel."""

    def __init__(self, channels):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x):
        shape = [-1] + [1] * (x.dim() - 2)
        return x * self.weight.view(shape) + self.bias.view(shape)
''',
    "freeze": '''
def freeze(module, *names):
    """Makes buffers of these parameters, as the source did not train them."""
    for name in names:
        values = getattr(module, name).data
        delattr(module, name)
        module.register_buffer(name, values)
''',
    "round_through": '''
def round_through(x):
    """Rounds, and lets gradients pass as if it had not, so that training works through a quantiser."""
    return x.detach().round() + (x - x.detach())
''',
    "suppress": '''
@torch.no_grad()
def suppress(boxes, scores, score_threshold, iou_threshold, limit, eta=1.0):
    """Non-maximum suppression: which of boxes [N, K, 4] survive for each class of scores [N, C, K], as a mask."""

    def overlaps(rows, columns):
        (x1, y1, x2, y2), (u1, v1, u2, v2) = rows.T[..., None], columns.T.contiguous()
        shared = (x2.minimum(u2) - x1.maximum(u1)).clamp(min=0) * (y2.minimum(v2) - y1.maximum(v1)).clamp(min=0)
        return torch.where(shared > 0, shared / ((x2 - x1) * (y2 - y1) + (u2 - u1) * (v2 - v1) - shared), 0)

    kept = torch.zeros_like(scores, dtype=torch.bool)
    candidates = scores > score_threshold
    for image, label in candidates.any(2).nonzero().tolist():
        waiting = candidates[image, label].nonzero()[:, 0]
        waiting = waiting[scores[image, label, waiting].argsort(descending=True, stable=True)]
        chosen, threshold = waiting[:0], scores.new_tensor(iou_threshold)
        while len(waiting) and len(chosen) < limit:
            adapts = eta < 1 and threshold > 0.5  # Each kept box then lowers the threshold for the next.
            size = 1 if adapts else 128
            block, waiting = waiting[:size], waiting[size:]
            if len(chosen):
                block = block[(overlaps(boxes[image, chosen], boxes[image, block]) <= threshold).all(0)]
            clashes = (~(overlaps(boxes[image, block], boxes[image, block]) <= threshold)).triu(1)
            stays, before = ~clashes.any(0), torch.ones_like(block, dtype=torch.bool)
            while not stays.equal(before):  # Each round settles at least one more box.
                stays, before = ~clashes[stays].any(0), stays
            chosen = torch.cat([chosen, block[stays]])
            if adapts and len(block):
                threshold = threshold * eta
        kept[image, label, chosen[:limit]] = True
    return kept
''',
}
