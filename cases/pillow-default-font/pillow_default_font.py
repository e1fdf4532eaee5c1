"""Draw a character outside Latin-1 with the built-in bitmap font."""
import sys

from PIL import Image, ImageDraw

price = "5 EUR" if "--ascii" in sys.argv else "5 \N{EURO SIGN}"
try:
    ImageDraw.Draw(Image.new("L", (60, 20))).text((2, 2), price, fill=255)
except UnicodeEncodeError as refusal:
    print("refused:", refusal)
