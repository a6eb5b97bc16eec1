"""Reading GGUF, llama.cpp's format, into the names and options that transformers uses."""
