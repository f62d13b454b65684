"""The top-level gateware around a core: the serial link, header pins or a camera."""
