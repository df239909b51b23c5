import pytest
import torch
from torchvision.ops import sigmoid_focal_loss

from homeact.errors import HomeactError
from homeact.models.losses import CrossEntropyLoss, FocalLoss, compute_weighted_loss

LOGITS = torch.tensor([[2.0, -1.0, 0.5], [-0.3, 0.1, 1.5]])
MULTILABEL_TARGETS = torch.tensor([[1.0, 0.0, 1.0], [0.0, 0.0, 1.0]])


def test_focal_loss_matches_references():
    targets = torch.tensor([0, 1])
    probabilities = LOGITS.softmax(dim=1)[[0, 1], targets]
    expected = -((1 - probabilities) ** 2) * probabilities.log()
    torch.testing.assert_close(FocalLoss(2)(LOGITS, targets), expected)
    expected = sigmoid_focal_loss(LOGITS, MULTILABEL_TARGETS, alpha=-1, gamma=2)
    torch.testing.assert_close(FocalLoss(2)(LOGITS, MULTILABEL_TARGETS), expected)


def test_focal_gradient_is_finite_for_a_certain_prediction():
    logits = torch.tensor([[200.0, 0.0]], requires_grad=True)
    FocalLoss(0.5)(logits, torch.tensor([0])).sum().backward()
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize("loss", [CrossEntropyLoss(), FocalLoss(), torch.nn.BCEWithLogitsLoss()])
def test_unknown_label_has_no_gradient(loss):
    logits, weights = LOGITS.clone().requires_grad_(), torch.tensor([[1.0, 0, 1], [0, 1, 1]])
    compute_weighted_loss(loss, logits, MULTILABEL_TARGETS, weights).backward()
    assert torch.equal(logits.grad != 0, weights != 0)


def test_loss_of_wrong_shape_is_rejected():
    with pytest.raises(HomeactError, match=r"shape \(2, 3\)"):
        compute_weighted_loss(lambda logits, _: logits, LOGITS, torch.tensor([0, 1]), torch.ones(2))
