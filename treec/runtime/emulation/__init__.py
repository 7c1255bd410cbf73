"""Build any C function for a microcontroller, and run it on an emulator of that chip."""

from treec.runtime.emulation.firmware import Entry, Firmware, TooBigError, build_firmware
from treec.runtime.emulation.running import emulator_name, measure, run

__all__ = ["Entry", "Firmware", "TooBigError", "build_firmware", "emulator_name", "measure", "run"]
