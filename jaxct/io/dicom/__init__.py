"""CT DICOM, classic and Enhanced."""
