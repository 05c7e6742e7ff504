//! Sizes such as `512m`, which a tool's flags write as the VM's options do.

/// A decimal number, or a hexadecimal one after `0x`, and then perhaps a unit.
pub fn parse_size(text: &str) -> Result<usize, &'static str> {
    let hexadecimal = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
    let (text, radix) = hexadecimal.map_or((text, 10), |digits| (digits, 16));
    let (digits, unit) = text.split_at(text.find(|letter: char| !letter.is_digit(radix)).unwrap_or(text.len()));
    let shift = ["", "k", "m", "g", "t"].iter().position(|known| known.eq_ignore_ascii_case(unit));
    let Some(shift) = shift.filter(|_| !digits.is_empty()) else {
        return Err("expected a whole number, which may end in k, m or g");
    };
    usize::from_str_radix(digits, radix)
        .ok()
        .and_then(|number| number.checked_mul(1 << (10 * shift)))
        .ok_or("the number is too large")
}
