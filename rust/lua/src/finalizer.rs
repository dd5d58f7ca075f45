//! Keeps the editor from crashing when Lua collects one of the library's objects.
//!
//! A C function returns its number of results as an `int`, so the upper half of the register is
//! unspecified. LuaJIT on x86-64 reads the whole register. mlua's finalizer returns its result
//! straight out of `catch_unwind`, where it shares a word with a pointer, and at some optimisation
//! levels half of that pointer is left there. So each finalizer is called through a wrapper.
#![allow(unsafe_code)]

use mlua::ffi::{self, lua_CFunction, lua_State};
use mlua::prelude::*;

type WideFunction = unsafe extern "C-unwind" fn(*mut lua_State) -> isize;

/// Wraps the finalizer of this object's type, unless that has been done. The first object of each
/// type must pass through here.
pub fn mend(lua: &Lua, object: &LuaAnyUserData) -> LuaResult<()> {
    // SAFETY: Only LuaJIT calls the result, and it finds the `int` in the register's lower half.
    let wrapper = unsafe { std::mem::transmute::<WideFunction, lua_CFunction>(finalize) };
    // SAFETY: The call is protected, and starts with the object alone on the stack. mlua gives each
    // object a metatable, whose `__gc` is a C function with no upvalue.
    unsafe {
        lua.exec_raw(object, |state| {
            ffi::lua_getmetatable(state, 1);
            ffi::lua_getfield(state, 2, c"__gc".as_ptr());
            if ffi::lua_iscfunction(state, 3) != 0 && ffi::lua_getupvalue(state, 3, 1).is_null() {
                ffi::lua_pushcclosure(state, wrapper, 1);
                ffi::lua_setfield(state, 2, c"__gc".as_ptr());
            }
            ffi::lua_settop(state, 0);
        })
    }
}

/// Calls mlua's finalizer, which is the upvalue, and widens its result to the whole register.
unsafe extern "C-unwind" fn finalize(state: *mut lua_State) -> isize {
    // SAFETY: The finalizer gets the stack that Lua made for it, and reads no upvalue.
    unsafe {
        let original = ffi::lua_tocfunction(state, ffi::lua_upvalueindex(1));
        original.map_or(0, |original| original(state) as isize)
    }
}
