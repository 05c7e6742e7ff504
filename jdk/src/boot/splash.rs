//! Shows the image of `-splash:FILE`, or of a jar's `SplashScreen-Image`, while the VM starts. The JDK's
//! `libsplashscreen` draws it, and `java.awt.SplashScreen` finds it there.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::{env, mem, ptr};

use crate::agents::manifest::{Manifest, read_entry};
use crate::settings::{Program, Settings, Target};

/// As with `java`, the program runs all the same if there is no display, no such image or a JDK without the library.
pub(super) fn show(settings: &Settings, java_home: &Path) {
    let is_headless = settings.properties.iter().any(|(key, value)| key == "java.awt.headless" && value == "true");
    if is_headless || env::var_os("DISPLAY").is_none() {
        return;
    }
    match (&settings.splash, &settings.program) {
        (Some(file), _) => _ = display(java_home, file, None),
        (None, Some(Program { target: Target::Jar(jar), .. })) => {
            let manifest = Manifest::of(Path::new(jar));
            _ = manifest.ok().and_then(|manifest| display(java_home, manifest.get("SplashScreen-Image")?, Some(jar)));
        }
        _ => {}
    }
}

fn display(java_home: &Path, file: &str, jar: Option<&str>) -> Option<()> {
    let read = |name: &str| match jar {
        Some(jar) => read_entry(Path::new(jar), name).ok(),
        None => std::fs::read(name).ok(),
    };
    let (c_file, c_jar) = (CString::new(file).ok()?, jar.map(CString::new).transpose().ok()?);
    let c_jar = c_jar.as_deref().map_or(ptr::null(), CStr::as_ptr);
    let library = Library::open(java_home)?;
    if (library.connect)() == 0 {
        return None;
    }
    // On a dense display, `image@2x.png` stands for `image.png`.
    // SAFETY: the names are strings or null, and the library is told the size of the buffer, which ends with a zero.
    let scaled = unsafe {
        let (mut scale, mut name) = (1.0, vec![0_u8; (library.longest_scaled_name)(c_file.as_ptr()) as usize + 1]);
        let exists = (library.scaled_name)(c_jar, c_file.as_ptr(), &raw mut scale, name.as_mut_ptr(), name.len() - 1);
        let name = CStr::from_bytes_until_nul(&name).ok().filter(|_| exists != 0);
        name.and_then(|name| Some((read(name.to_str().ok()?)?, scale)))
    };
    let (image, scale) = scaled.or_else(|| Some((read(file)?, 1.0)))?;
    (library.set_scale)(scale);
    // SAFETY: the library reads the image and copies the names before it returns.
    unsafe {
        (library.load)(image.as_ptr(), image.len().try_into().ok()?);
        (library.set_names)(c_file.as_ptr(), c_jar);
    }
    Some(())
}

struct Library {
    connect: extern "C" fn() -> c_int,
    longest_scaled_name: unsafe extern "C" fn(*const c_char) -> c_int,
    scaled_name: unsafe extern "C" fn(*const c_char, *const c_char, *mut f32, *mut u8, usize) -> u8,
    set_scale: extern "C" fn(f32),
    load: unsafe extern "C" fn(*const u8, c_int) -> c_int,
    set_names: unsafe extern "C" fn(*const c_char, *const c_char),
}

impl Library {
    fn open(java_home: &Path) -> Option<Self> {
        let library = crate::natives::open_in_jdk(java_home, "libsplashscreen.so").ok()?;
        // SAFETY: the library is open, and each field has the type of the function that it is given.
        unsafe {
            Some(Self {
                connect: function(library, c"SplashInit")?,
                longest_scaled_name: function(library, c"SplashGetScaledImgNameMaxPstfixLen")?,
                scaled_name: function(library, c"SplashGetScaledImageName")?,
                set_scale: function(library, c"SplashSetScaleFactor")?,
                load: function(library, c"SplashLoadMemory")?,
                set_names: function(library, c"SplashSetFileJarName")?,
            })
        }
    }
}

/// # Safety
/// `library` is open, and `F` is the type of a pointer to its function `name`.
unsafe fn function<F>(library: *mut c_void, name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise.
    unsafe {
        let address = libc::dlsym(library, name.as_ptr());
        (!address.is_null()).then(|| mem::transmute_copy(&address))
    }
}
