"""Reading a model's files: configs, weights and the tokenizer. It knows no architecture."""
