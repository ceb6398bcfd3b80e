//! Image names as a container runtime lists them. Pure.

/// With its registry, and with its digest or else its tag: `nginx` is `docker.io/library/nginx:latest`.
pub fn normalised(image: &str) -> String {
    let (name, digest) = image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
    let (repository, tag) = split_tag(name);
    let (registry, path) = match repository.split_once('/') {
        Some(("index.docker.io", path)) => ("docker.io", path),
        Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
        _ => ("docker.io", repository),
    };
    let library = if registry == "docker.io" && !path.contains('/') { "library/" } else { "" };
    match digest {
        Some(digest) => format!("{registry}/{library}{path}@{digest}"),
        None => format!("{registry}/{library}{path}:{}", tag.unwrap_or("latest")),
    }
}

/// What the API server fills in for a container that has no `imagePullPolicy`.
pub fn default_pull_policy(image: &str) -> &'static str {
    let (name, has_digest) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    match split_tag(name).1 {
        Some("latest") => "Always",
        None if !has_digest => "Always",
        _ => "IfNotPresent",
    }
}

fn split_tag(name: &str) -> (&str, Option<&str>) {
    match name.rsplit_once(':') {
        // What follows the colon of a registry's port has a slash in it.
        Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag)),
        _ => (name, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gets_what_the_runtime_adds() {
        let cases = [
            ("nginx", "docker.io/library/nginx:latest", "Always"),
            ("index.docker.io/nginx:1", "docker.io/library/nginx:1", "IfNotPresent"),
            ("acme/shop:latest", "docker.io/acme/shop:latest", "Always"),
            ("localhost:5000/shop", "localhost:5000/shop:latest", "Always"),
            ("example.test/shop:2@sha256:ab", "example.test/shop@sha256:ab", "IfNotPresent"),
            ("shop@sha256:ab", "docker.io/library/shop@sha256:ab", "IfNotPresent"),
        ];
        for (image, name, policy) in cases {
            assert_eq!((normalised(image).as_str(), default_pull_policy(image)), (name, policy), "{image}");
        }
    }
}
