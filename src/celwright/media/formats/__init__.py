"""Container parsing for what Pillow does not expose or tolerate: color code points, pages and faulty metadata."""
