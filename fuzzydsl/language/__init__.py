"""The `.fuzzy` language: parsing text into the model, and printing the model as text."""
