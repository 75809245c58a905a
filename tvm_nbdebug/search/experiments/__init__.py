"""An experiment is a function that tries changes on an `Inquiry`, and yields those that helped."""

from collections.abc import Callable, Iterator

from tvm_nbdebug.dialects.module_program import ModuleProgram
from tvm_nbdebug.dialects.program import Program
from tvm_nbdebug.dialects.source_program import SourceProgram
from tvm_nbdebug.dialects.tir.program import KernelProgram
from tvm_nbdebug.search.experiments import builds, inputs, kernels, operators, passes, preparing, repairs, sizes
from tvm_nbdebug.search.inquiry import Inquiry
from tvm_nbdebug.trial.job import Change

#: For each kind of program, the least invasive first. Those that keep the results come before those that do not.
_EXPERIMENTS: dict[type[Program], tuple[Callable[[Inquiry], Iterator[Change]], ...]] = {
    SourceProgram: (repairs.of_the_node, repairs.of_what_is_lost_between_nodes),
    KernelProgram: (
        kernels.without_a_primitive,
        kernels.without_a_te_schedule,
        passes.without_a_step,
        kernels.lowered_otherwise,
        kernels.in_the_generated_code,
    ),
    ModuleProgram: (
        inputs.in_another_order,
        inputs.as_declared,
        operators.respelt,
        passes.with_the_target,
        preparing.before_a_step,
        passes.broken_inside,
        passes.broken_by_a_step,
        builds.without_tuning_records,
        operators.unfused,
        preparing.a_step_again,
        passes.without_a_step,
        operators.within_its_dtype,
        operators.in_a_wider_dtype,
        builds.in_another_layout,
        passes.without_a_likely_pass,
        passes.without_a_wrong_rewrite,
        preparing.tidied,
        sizes.named,
        builds.on_another_executor,
        operators.with_operands_swapped,
        operators.with_axes_from_the_front,
        operators.at_a_higher_rank,
        inputs.with_other_values,
        passes.without_a_graph_pass,
        builds.on_another_pipeline,
        preparing.with_any_pass,
        passes.without_a_loop_pass,
        operators.in_floats,
        sizes.unified,
        sizes.pinned,
        operators.with_other_attributes,
        builds.for_another_target,
    ),
}


def helpful_changes(inquiry: Inquiry) -> Iterator[Change]:
    for experiment in _EXPERIMENTS[type(inquiry.program)]:
        for change in experiment(inquiry):
            inquiry.helpful.append(blamed := passes.with_its_owner(inquiry, change))
            yield blamed
