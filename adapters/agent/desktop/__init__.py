"""The live desktop: pictures of a display going out, and inputs coming in."""
