"""Does an LLM agent use tokens, signed URLs and cursors in time and byte for byte?"""
