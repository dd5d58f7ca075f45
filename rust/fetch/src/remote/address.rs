//! URLs. One may hold secrets, so messages show it only through [`without_secrets`].

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::Uri;

/// An `http` or `https` URL.
pub fn parse(url: &str) -> Option<Uri> {
    let uri: Uri = url.replace(' ', "%20").parse().ok()?;
    (matches!(uri.scheme_str()?, "http" | "https") && !uri.host()?.is_empty()).then_some(uri)
}

pub fn is_secure(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

pub fn origin(uri: &Uri) -> (bool, Option<String>, u16) {
    let port = uri.port_u16().unwrap_or(if is_secure(uri) { 443 } else { 80 });
    (is_secure(uri), uri.host().map(str::to_lowercase), port)
}

/// Where a `Location` header leads from `base`.
pub fn resolve(base: &Uri, location: &str) -> Option<Uri> {
    let (scheme, authority) = (base.scheme_str()?, base.authority()?);
    let has_scheme = location.split(['/', '?']).next()?.contains(':');
    parse(&match location.as_bytes() {
        _ if has_scheme => location.into(),
        [b'/', b'/', ..] => format!("{scheme}:{location}"),
        [b'/', ..] => format!("{scheme}://{authority}{location}"),
        [b'?', ..] => format!("{scheme}://{authority}{}{location}", base.path()),
        _ => format!("{scheme}://{authority}{}/{location}", base.path().rsplit_once('/')?.0),
    })
}

/// Returns `url` without its user, password and query.
pub fn without_secrets(url: &str) -> String {
    let without_query = |text: &str| text.split(['?', '#']).next().unwrap_or(text).to_owned();
    let Some((scheme, rest)) = url.split_once("://") else { return without_query(url) };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    // A password that holds one of those characters unescaped makes the port look wrong.
    let port = authority.rsplit(['@', ']']).next().and_then(|host| host.split_once(':'));
    let is_cut_short = port.is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let user_end = if is_cut_short { rest } else { authority }.rfind('@');
    format!("{scheme}://{}", without_query(&rest[user_end.map_or(0, |at| at + 1)..]))
}

/// `text` as one segment of a path, or one value of a query.
pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn escape_path(path: &str) -> String {
    escape(path).replace("%2F", "/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_relative_to_the_request() {
        let base = parse("https://a.example/x/y?q").unwrap();
        for (location, expected) in [
            ("http://b.example/z", Some("http://b.example/z")),
            ("//b.example/z", Some("https://b.example/z")),
            ("/z?u=http://c", Some("https://a.example/z?u=http://c")),
            ("z", Some("https://a.example/x/z")),
            ("?r", Some("https://a.example/x/y?r")),
            ("ftp://b.example/z", None),
        ] {
            assert_eq!(resolve(&base, location).map(|uri| uri.to_string()).as_deref(), expected);
        }
    }

    #[test]
    fn a_url_is_shown_without_its_password_and_its_query() {
        for (url, shown) in [
            ("http://me:word@a.example/x?token=y#z", "http://a.example/x"),
            ("http://me:wo/r?d@a.example:80/x?token=y", "http://a.example:80/x"),
            ("https://a.example/package@1.0/x?to=a@b", "https://a.example/package@1.0/x"),
            ("http://[::1]:80/x@y", "http://[::1]:80/x@y"),
        ] {
            assert_eq!(without_secrets(url), shown);
        }
    }

    #[test]
    fn an_origin_is_a_scheme_a_host_and_a_port() {
        let of = |url| origin(&parse(url).unwrap());
        assert_eq!(of("https://a.example"), of("https://A.example:443/x"));
        for other in ["http://a.example:443", "https://a.example:1", "https://a.example@b.example"]
        {
            assert_ne!(of("https://a.example"), of(other));
        }
    }
}
