"""What PyInstaller cannot see: data files, the version, and modules that are imported by name."""

from PyInstaller.utils.hooks import collect_data_files, copy_metadata

datas = collect_data_files("omnitok", excludes=["**/*.pyi"]) + copy_metadata("omnitok")
hiddenimports = [f"omnitok.{name}" for name in ("chunk", "errors", "openai_api", "loading.modes")]
