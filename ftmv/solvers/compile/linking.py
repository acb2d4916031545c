"""Compiling each function of a solver once.

numba gives every function two wrappers, optimises it, emits its machine code, and does the last two
again inside every caller. Here a function is first translated to a *body*. A short body stays as
bitcode, for its callers to inline. A long one becomes machine code, which they call by name. Only
what Python calls gets a wrapper.

This leans on numba's private interface. Where that has changed, numba compiles in its own way.
"""

import copy
import gc
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, SupportsBytes

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.environment import Environment, lookup_environment
from numba.core.registry import CPUDispatcher, cpu_target

from ftmv.solvers.compile.emitter import MachineCode, second_core

# LLVM would not inline a function of so many instructions.
_LONG = 300
# The functions whose machine code is in this process.
_loaded: set[str] = set()
# numba's passes for what no solver uses, such as closures and `with`. Each goes over all the code.
_UNUSED = {
    "WithLifting",
    "InlineClosureLikes",
    "MakeFunctionToJitFunction",
    "InlineInlinables",
    "InlineOverloads",
    "FindLiterallyCalls",
    "LiteralUnroll",
    "LiteralPropagationSubPipelinePass",
}


class Solver(CPUDispatcher):
    """What Python calls. Compiled code that names it calls its `bodies` instead."""

    is_supported = True

    def __init__(self, function: Any, locals: Any, targetoptions: Any) -> None:
        self.bodies: Any = _Bodies(function, locals, targetoptions, _Translator)
        wrapper: Any = partial(_Wrapper, self.bodies)
        super().__init__(function, locals, targetoptions, wrapper)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.bodies if Solver.is_supported else self)


class Code(NamedTuple):
    """A function and all that it calls."""

    inlined: dict[str, bytes]  # The bitcode of the short functions, by name.
    objects: dict[str, SupportsBytes]  # The machine code of the long ones.
    environments: dict[Any, None]  # Where `print` and `raise` find Python's objects.


def pack_body(body: Any) -> tuple[Any, ...]:
    """Return what a cache must keep of a body."""
    description = copy.copy(body.fndesc)
    description.typemap = description.calltypes = description.global_dict = None
    return description, body.signature, body.library.code


def unpack_body(context: Any, description: Any, signature: Any, code: Code) -> Any:
    """Undo `pack_body`."""
    library = _Library(context.codegen(), description.qualname)
    library.code, library._finalized = code, True
    known = {"fndesc": description, "signature": signature, "library": library}
    return CompileResult(**dict.fromkeys(CompileResult._fields) | known | {"entry_point": library})


class _Bodies(CPUDispatcher):
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        # numba would compile a callee once for each constant that it is handed.
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)

    def add_overload(self, body: Any) -> None:
        gc.collect(0)  # What the compiler has left is still in the processor's cache.
        self.overloads[tuple(body.signature.args)] = body
        self.targetctx.insert_user_function(body.entry_point, body.fndesc, [body.library])


class _Translator(Compiler):
    """Compiles a body."""

    def compile_extra(self, function: Any) -> Any:
        flags, context = self.state.flags, self.state.targetctx
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        library = self.state.library = _Library(context.codegen(), function.__name__)
        translated = super().compile_extra(function)
        library.close(translated.fndesc.mangled_name)
        # This lets go of numba's intermediate forms, which are large.
        body = unpack_body(context, *pack_body(translated))
        body.library._dynamic_globals = library._dynamic_globals
        return body

    def define_pipelines(self) -> Any:
        # numba's counter would give other functions the same symbol in other processes.
        self.state.func_id.unique_id = secrets.randbits(48)
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].__name__ not in _UNUSED]
        pipeline.finalize()
        return [pipeline]


class _Library(JITCodeLibrary):
    """Gathers the `code` of a body, as numba translates it."""

    code: Code

    def _optimize_functions(self, module: Any) -> None:
        """Only tidy up. From numba 0.62 on, its own passes here are half of all optimisation."""
        if not hasattr(llvm.newpassmanagers.FunctionPassManager, "add_sroa_pass"):
            super()._optimize_functions(module)
            return
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes = llvm.create_new_function_pass_manager()
                passes.add_sroa_pass()
                passes.add_simplify_cfg_pass()
                passes.add_instruction_combine_pass()
                passes.add_simplify_cfg_pass()
                passes.add_refprune_pass()
                passes.run(function, self._codegen._pass_builder())

    def close(self, name: str) -> None:
        module, code = self._final_module, Code({}, {}, {})
        is_long = str(module.get_function(name)).count("\n  ") > _LONG
        for callee in dict.fromkeys(self._linking_libraries):
            self._dynamic_globals += callee._dynamic_globals
            if isinstance(callee, _Library):
                code.inlined.update(callee.code.inlined)
                code.objects.update(callee.code.objects)
                code.environments.update(callee.code.environments)
            else:
                module.link_in(callee._get_module_for_linking(), preserve=True)
        for function in module.functions:
            # In another process, numba may give the name of one of its routines to another.
            if (
                function.name.startswith("_ZN")
                and function.name != name
                and not function.is_declaration
            ):
                function.linkage = "internal"
        self._finalize_dynamic_globals()
        code.inlined[name] = module.as_bitcode()
        code.environments.update(dict.fromkeys(_environments(module)))
        self.code = _emitted(code, name) if is_long else code

    def _get_module_for_linking(self) -> Any:
        """Serve a caller that numba compiles in its own way."""
        _load(self.code)
        return _never_cached(_linked(self.code))


class _WrapperLibrary(JITCodeLibrary):
    """Optimising a wrapper takes longer than all its calls."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _get_module_for_linking(self) -> Any:
        return _never_cached(super()._get_module_for_linking().clone())


class _Wrapper(Compiler):
    """Compiles what Python calls."""

    def __init__(self, bodies: Any, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._bodies = bodies

    def compile_extra(self, function: Any) -> Any:
        was_supported = Solver.is_supported
        with _without_garbage_collection(), second_core():
            if was_supported:
                with suppress(Exception):
                    return self._wrapped()
            Solver.is_supported = False
            try:
                return super().compile_extra(function)
            except BaseException:
                Solver.is_supported = was_supported  # So the fault is the function's.
                raise

    def _wrapped(self) -> Any:
        context, arguments = self.state.targetctx, tuple(self.state.args)
        self._bodies.compile(arguments)
        body = self._bodies.overloads[arguments]
        code, description = body.library.code, copy.copy(body.fndesc)
        if code.inlined:
            code = _emitted(code, description.mangled_name)
        # The wrapper keeps constants in its environment, which the body's callers know nothing of.
        description.env_name += "wrapper"
        environment = Environment.from_fndesc(description)
        library = _WrapperLibrary(context.codegen(), description.qualname)
        library.enable_object_caching()
        library._dynamic_globals += body.library._dynamic_globals
        with context.push_code_library(library):
            context.create_cpython_wrapper(library, description, environment, None, True)
        _load(code)
        return body._replace(
            target_context=context,
            library=library,
            fndesc=description,
            environment=environment,
            entry_point=context.get_executable(library, description, environment),
            objectmode=False,
            metadata={},
            reload_init=[partial(_load, code)],
        )


def _environments(module: Any) -> Iterator[Any]:
    found = (lookup_environment(each.name) for each in module.global_variables)
    return (each for each in found if each is not None and each.can_cache())


def _linked(code: Code) -> Any:
    module = llvm.parse_assembly(str(cpu_target.target_context.create_module("linked")))
    for bitcode in code.inlined.values():
        module.link_in(llvm.parse_bitcode(bitcode))
    for name in code.inlined:
        module.get_function(name).linkage = "linkonce_odr"
    return module


def _never_cached(module: Any) -> Any:
    """Mark a module for numba. A cached caller would name machine code that nobody has loaded."""
    mark = cpu_target.target_context.create_module("mark")
    variable = ir.GlobalVariable(mark, ir.IntType(8), "numba.dynamic.globals.ftmv")
    variable.linkage, variable.initializer = "weak_odr", ir.IntType(8)(0)
    module.link_in(llvm.parse_assembly(str(mark)))
    return module


def _emitted(code: Code, name: str) -> Code:
    """Turn the function `name`, with the short ones that it calls, into machine code."""
    module = _linked(code)
    for each in code.inlined:
        module.get_function(each).linkage = "external" if each == name else "internal"
    return Code({}, code.objects | {name: MachineCode(module.as_bitcode())}, code.environments)


def _load(code: Code) -> None:
    codegen = cpu_target.target_context.codegen()
    engine = codegen._engine._ee
    # From the last, as the second process is working from the first.
    for name, machine_code in reversed(code.objects.items()):
        if name not in _loaded:
            engine.add_object_file(llvm.ObjectFileRef.from_data(bytes(machine_code)))
            _loaded.add(name)
    for each in code.environments:
        if engine.get_global_value_address(each.env_name):
            codegen.set_env(each.env_name, each)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The compiler makes millions of objects, and each search through them takes long."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
