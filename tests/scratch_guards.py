"""Guard values around every scratch region and register, since nothing checks the bounds of a raw pointer."""

import numpy as np

from fuzzydsl.engine import assembly, executor, ir, tabulation
from fuzzydsl.engine.kernels import gauss, maxima, polyline
from fuzzydsl.engine.kernels.pointers import advance, limit_view

GUARD_VALUE, GUARD_SIZE = -7.123456789e200, 8


def get_guarded_region(scratch, layout, index):
    start = layout[index] + GUARD_SIZE * (index + 1)
    return limit_view(advance(scratch, start), layout[index + 1] - layout[index])


def allocate_guarded_scratch(layout):
    scratch = np.full(layout[-1] + GUARD_SIZE * len(layout), GUARD_VALUE)
    for index in range(len(layout) - 1):
        get_guarded_region(scratch, layout, index)[:] = 0
    return scratch


def install_guards(monkeypatch):
    """Make each run assert that its guards are intact.

    Kernels that this process has already compiled keep the unguarded layout, and must not be used.
    """
    allocate_slice, allocate_registers, run = (
        ir.IRBuilder.allocate_slice,
        assembly._allocate_registers,
        executor.ProgramExecutor.run,
    )
    register_guards = {}

    def allocate_guarded_slice(self, values):
        allocate_slice(self, [GUARD_VALUE] * GUARD_SIZE)
        memory_slice = allocate_slice(self, values)
        allocate_slice(self, [GUARD_VALUE] * GUARD_SIZE)
        return memory_slice

    def allocate_guarded_registers(instructions, last_uses, ports, start, stride):
        offsets, end = allocate_registers(instructions, last_uses, ports, start, stride + GUARD_SIZE)
        ends = {offset + register.size * stride for register, offset in offsets.items()}
        register_guards[end] = np.add.outer(list(ends), np.arange(GUARD_SIZE)).ravel()
        return offsets, end

    def run_guarded(self, memory, *arguments, **options):
        memory[register_guards[self.program.memory_size]] = GUARD_VALUE
        guards = np.flatnonzero(memory == GUARD_VALUE)
        run(self, memory, *arguments, **options)
        assert (memory[guards] == GUARD_VALUE).all(), "a kernel overwrote a guard value"

    for module in (gauss, maxima, polyline):
        monkeypatch.setattr(module, "get_region", get_guarded_region)
    monkeypatch.setattr(tabulation, "allocate_scratch", allocate_guarded_scratch)
    monkeypatch.setattr(ir.IRBuilder, "allocate_slice", allocate_guarded_slice)
    monkeypatch.setattr(assembly, "_allocate_registers", allocate_guarded_registers)
    monkeypatch.setattr(executor.ProgramExecutor, "run", run_guarded)
