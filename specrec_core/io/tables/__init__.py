"""Tables of spectra and responses: format backends and layout detection."""
