"""Static checks, explanations and formatting of rule files. The functions return data and print nothing."""
