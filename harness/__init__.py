"""crashmatrix: which versions have a native crash, is it the same crash, and how sure are we?"""
