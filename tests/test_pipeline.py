import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxct
from jaxct import denoise
from jaxct.ops import batching

STACK = np.float32(40 + 20 * np.random.default_rng(0).normal(size=(5, 48, 56)))
IMAGE = STACK[0]


def subtract_sigma(image, noise, *, times=1.0):
    return image - times * noise.sigma


def test_a_stack_is_its_slices_on_every_route(monkeypatch):
    expected = np.stack([denoise(image) for image in STACK])
    np.testing.assert_array_equal(denoise(STACK), expected)
    np.testing.assert_array_equal(denoise(STACK[:4].reshape(2, 2, 48, 56)).reshape(4, 48, 56), expected[:4])
    assert np.std(jax.jit(denoise)(STACK) - expected) < 0.2
    monkeypatch.setattr(batching, "batch_size", lambda *_: 3)  # as on an accelerator
    assert np.std(denoise(STACK) - expected) < 0.2


def test_strength_keep_and_parameters():
    result = denoise(IMAGE, subtract_sigma, noise=2.0, strength=3, keep=0.25, times=5.0)
    np.testing.assert_allclose(result, IMAGE - 0.75 * 30, atol=1e-4)
    np.testing.assert_array_equal(denoise(STACK, strength=0), STACK)
    np.testing.assert_array_equal(denoise(IMAGE, jaxct.dct_wiener), denoise(IMAGE, "dct_wiener"))


def test_constants_under_a_callers_jit():
    result = jax.jit(lambda: denoise(STACK, subtract_sigma, noise=2.0, keep=0))()
    np.testing.assert_allclose(result, STACK - 2, atol=1e-4)


def test_a_stack_of_noise_models():
    models = jax.vmap(lambda sigma: jaxct.NoiseModel.white(sigma, IMAGE.shape))(jnp.arange(1.0, 6))
    removed = STACK - denoise(STACK, subtract_sigma, noise=models, keep=0)
    np.testing.assert_allclose(removed.mean((1, 2)), np.arange(1, 6), rtol=1e-4)


def test_padding_is_restored_and_does_not_bleed():
    padding = np.hypot(*np.mgrid[-24:24, -28:28]) > 22
    results = [denoise(np.where(padding, value, IMAGE)) for value in (-3024, -1000)]
    assert (results[0][padding] == -3024).all()
    np.testing.assert_array_equal(results[0][~padding], results[1][~padding])
    assert np.std(results[0][~padding]) < 7


def test_masked_pixels_may_be_nan():
    mask = np.zeros(STACK.shape, bool)
    mask[1, 10:20, 10:30] = True
    np.testing.assert_array_equal(np.isnan(denoise(np.where(mask, np.nan, STACK), mask=mask)), mask)


def test_gradient_agrees_with_a_finite_difference():
    with jax.enable_x64():
        image, direction = STACK[:2].astype(np.float64)
        loss = jax.jit(lambda t: (denoise(image + t * direction, "dct_wiener", strength=1 + t) ** 2).mean())
        np.testing.assert_allclose(jax.grad(loss)(0.0), (loss(1e-6) - loss(-1e-6)) / 2e-6, rtol=1e-4)


def test_new_numbers_compile_nothing(caplog):
    denoise(STACK[:2], "dct_wiener", shrink=1.0)
    with jax.log_compiles():
        denoise(STACK, "dct_wiener", strength=2, keep=0.1, shrink=2)
        denoise(IMAGE.astype(np.int16), "dct_wiener", shrink=np.float32(0.5))
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"images": IMAGE[0]}, "shape"),
        ({"images": STACK[:0]}, "shape"),
        ({"images": np.where(STACK > 90, np.inf, STACK)}, "NaN or infinite"),
        ({"method": "bm3d"}, "choose from"),
        ({"method": lambda image, noise: image[1:]}, "returned shape"),
        ({"strength": -1}, "strength"),
        ({"strength": np.nan}, "strength"),
        ({"keep": 1.5}, "keep"),
        ({"mask": np.zeros((3, 3))}, "mask has shape"),
        ({"noise": IMAGE}, "number or a NoiseModel"),
    ],
)
def test_refuses_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        denoise(**{"images": STACK} | arguments)
