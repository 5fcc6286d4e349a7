"""The formats that a suffix names."""

from importlib import import_module
from types import ModuleType

# Each module has `open_stack(tree, file)` and `write(path, content)`.
MODULES = {
    ".nii": "nifti",
    ".nii.gz": "nifti",
    ".npy": "npy",
    ".tif": "tiff",
    ".tiff": "tiff",
    ".png": "picture",
    ".jpg": "picture",
    ".jpeg": "picture",
}


def suffix_of(name: str) -> str | None:
    return next((suffix for suffix in MODULES if name.lower().endswith(suffix)), None)


def module_for(name: str) -> ModuleType:
    """Imported on first use, so that reading DICOM does not wait for the other formats' libraries."""
    return import_module(f"jaxct.io.{MODULES[suffix_of(name) or name]}")
