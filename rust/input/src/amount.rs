//! Numbers of tokens, as people type them.

/// Lua's numbers are exact up to here.
const MAX_AMOUNT: f64 = (1u64 << 53) as f64;

/// Parses `8000`, `8,000`, `8_000`, `8k` or `1.5m`. A comma that may be a decimal point, as in
/// `1,5k`, is refused, and so is a point that may group thousands, as in `8.000`.
pub fn parse_amount(text: &str) -> Option<u64> {
    let (number, unit) = match (text.strip_suffix(['k', 'K']), text.strip_suffix(['m', 'M'])) {
        (Some(number), _) => (number, 1e3),
        (_, Some(number)) => (number, 1e6),
        _ => (text, 1.0),
    };
    let (whole, fraction) = number.split_once('.').filter(|_| unit > 1.0).unwrap_or((number, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_valid = whole.split([',', '_']).chain([fraction]).all(is_digits)
        && whole.rsplit_once(',').is_none_or(|(_, group)| group.len() == 3);
    let amount = number.replace([',', '_'], "").parse::<f64>().ok()? * unit;
    (is_valid && amount <= MAX_AMOUNT).then_some(amount.round() as u64)
}
