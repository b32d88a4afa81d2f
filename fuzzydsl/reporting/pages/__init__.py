"""One function per result type that describes it as a `Document`. `report` dispatches on the type.

Plotting modules are imported lazily and used only in `DeferredSections`, so text output never loads
Matplotlib.
"""
