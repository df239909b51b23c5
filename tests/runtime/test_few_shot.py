import numpy as np

from homeact.runtime.few_shot import add_few_shot_probabilities, fit_few_shot_class


def predict_few_shot_probability(noise_std):
    """The new class's probability where its similarity is 0.9 times the best trained one."""
    embeddings = np.eye(200)[0] + np.random.default_rng(0).normal(0, noise_std, (5, 200))
    _, few_shot_class = fit_few_shot_class(embeddings, np.arange(5))
    similarities = np.array([0.6, 0.0, 0.54])
    return add_few_shot_probabilities(np.array([0.9, 0.1]), similarities, [few_shot_class])[-1]


def test_only_a_noisy_prototype_wins_with_a_lower_similarity():
    assert predict_few_shot_probability(0.01) < 0.5 < predict_few_shot_probability(0.2)
