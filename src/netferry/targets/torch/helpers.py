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
    kept = torch.zeros_like(scores, dtype=torch.bool)
    candidates = scores > score_threshold
    areas = (boxes[..., 2:] - boxes[..., :2]).prod(2)
    for image, label in candidates.any(2).nonzero().tolist():
        waiting = candidates[image, label].nonzero()[:, 0]
        waiting = waiting[scores[image, label, waiting].argsort(descending=True, stable=True)]
        worst = scores.new_zeros(len(waiting))
        threshold = scores.new_tensor(iou_threshold)
        for _ in range(limit):
            if not len(waiting):
                break
            best, waiting = waiting[0], waiting[1:]
            kept[image, label, best] = True
            if eta < 1 and threshold > 0.5:
                threshold = threshold * eta
            box, others = boxes[image, best], boxes[image, waiting]
            sides = torch.minimum(box[2:], others[:, 2:]) - torch.maximum(box[:2], others[:, :2])
            shared = sides.clamp(min=0).prod(1)
            overlap = shared / (areas[image, best] + areas[image, waiting] - shared)
            worst = torch.maximum(worst[1:], torch.where(shared > 0, overlap, 0))
            waiting, worst = waiting[worst <= threshold], worst[worst <= threshold]
    return kept
''',
}
