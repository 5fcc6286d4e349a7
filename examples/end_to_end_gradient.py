"""One gradient through simulation, FBP and AODTV: what more dose, or more smoothing, would buy."""

import jax

import jaxct

phantom = jaxct.ct.body_phantom(96)


def psnr(dose: float, weight: float) -> jax.Array:
    """The noise is differentiable wherever a ray counts over 1,000 photons."""
    noisy = jaxct.ct.simulate(phantom, pixel_size=1.5, photons=5e4 * dose, views=150, filter="ramp")
    return jaxct.metrics.psnr(jaxct.aodtv(noisy, weight=weight), phantom, data_range=2000)


by_dose, by_weight = jax.jit(jax.grad(psnr, argnums=(0, 1)))(1.0, 0.45)
print(f"dB per unit of dose: {by_dose:.3f}; dB per unit of weight: {by_weight:.3f}")
