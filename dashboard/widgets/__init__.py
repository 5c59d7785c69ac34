"""Panel components that the pages share: controls, text, jobs, uploads and downloads."""
