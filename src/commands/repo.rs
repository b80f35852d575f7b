//! `davit repo` and `davit search`.

use anyhow::{Context, Result, anyhow, bail};
use davit_repository::{Address, Index, Repositories, Repository};
use serde_json::json;

use crate::cli::{self, Cluster, Repo, Search};
use crate::output;

fn address(url: &str) -> Result<Address> {
    Address::parse(url).map_err(anyhow::Error::msg)
}

pub async fn search(cluster: &Cluster, command: Search) -> Result<()> {
    let repository = Repositories::load(cluster.kudo_home())?.get(command.repo.as_deref())?;
    let index = Index::fetch(&repository.address()?, cluster.transfer()).await?;
    let found = index.search(command.text.as_deref().unwrap_or_default(), command.all_versions);
    let row = |it: &&davit_repository::Listing| {
        [&it.name, &it.operator_version, &it.app_version, &it.description].map(Clone::clone).into()
    };
    match command.output.output {
        Some(format) => output::data(format, &json!(found)),
        None if found.is_empty() => {
            output::note(format_args!("The repository {} has no such package.", repository.name))
        }
        None => output::table(
            &["NAME", "OPERATOR VERSION", "APP VERSION", "DESCRIPTION"],
            found.iter().map(row).collect(),
        ),
    }
    Ok(())
}

pub async fn run(cluster: &Cluster, command: Repo) -> Result<()> {
    let mut known = Repositories::load(cluster.kudo_home())?;
    let require = |name: &str| match known.all.iter().any(|it| it.name == name) {
        true => Ok(()),
        false => Err(anyhow!(
            "there is no repository {name}{}",
            davit_package::nearest(name, known.all.iter().map(|it| &*it.name))
        )),
    };
    let done = match command {
        Repo::Index(command) => return index(cluster, &known, command).await,
        Repo::List(format) => {
            let all =
                known.all.iter().map(|it| (&it.name, Address::redact(&it.url), it.name == known.context));
            match format.output {
                Some(format) => {
                    output::data(
                        format,
                        &all.map(|(name, url, used)| json!({"name": name, "url": url, "current": used}))
                            .collect(),
                    );
                }
                None => {
                    let rows = all
                        .map(|(name, url, used)| vec![format!("{}{name}", if used { "*" } else { "" }), url]);
                    output::table(&["NAME", "URL"], rows.collect());
                }
            }
            return Ok(());
        }
        Repo::Add { name, url, skip_check } => {
            if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c == ':') {
                bail!("the name {name:?} must be one word, with no colon; the URL comes second");
            } else if require(&name).is_ok() {
                bail!("there is a repository {name} already; remove it first, or choose another name");
            }
            let url = match address(&url)? {
                Address::File(path) if path.is_relative() => {
                    format!("file://{}", std::path::absolute(path)?.display())
                }
                _ => url,
            };
            if !skip_check {
                let index = Index::fetch(&address(&url)?, cluster.transfer()).await;
                index.map_err(|error| anyhow!("{error}\nTo add it all the same, give --skip-check."))?;
            }
            known.all.push(Repository { name: name.clone(), url });
            if known.context.is_empty() {
                known.context = name.clone();
            } else {
                output::note(format_args!(
                    "To use it, give --repo {name}, or run `davit repo context {name}`."
                ));
            }
            format!("{name:?} has been added to your repositories")
        }
        Repo::Remove { name } => {
            require(&name)?;
            known.all.retain(|it| it.name != name);
            if known.context == name {
                known.context.clear();
            }
            format!("{name:?} has been removed from your repositories")
        }
        Repo::Context { name } => {
            require(&name)?;
            known.context = name;
            format!("{:?} is now in use", known.context)
        }
    };
    known.save()?;
    output::result(done);
    Ok(())
}

async fn index(cluster: &Cluster, known: &Repositories, command: cli::Index) -> Result<()> {
    let url = |given: Option<String>, name: Option<String>| -> Result<_> {
        Ok(given.or(name.map(|name| known.get(Some(&name))).transpose()?.map(|repository| repository.url)))
    };
    let (own, other) = (url(command.url, command.url_repo)?, url(command.merge, command.merge_repo)?);
    let own = match own.as_deref().map(address).transpose()? {
        // The index is published, and so has no credentials.
        Some(Address::Web(mut url)) => {
            let _ = (url.set_username(""), url.set_password(None));
            Some(url.into())
        }
        _ => own,
    };
    let mut index = Index::of_folder(&command.dir, own.as_deref())?;
    if let Some(other) = other {
        let other = address(other.strip_suffix(Index::FILE).unwrap_or(&other))?;
        let is_own = matches!(&other, Address::File(path) if path.canonicalize().ok() == command.dir.canonicalize().ok());
        index.merge(Index::fetch(&other, cluster.transfer()).await?, Some(&other).filter(|_| !is_own));
    }
    if index.search("", true).is_empty() {
        bail!(
            "{} has no .tgz archive; make one with `davit package create PKG -d DIR`",
            command.dir.display()
        );
    }
    let generated = match std::env::var("SOURCE_DATE_EPOCH") {
        Ok(text) => text
            .parse()
            .ok()
            .and_then(|it| jiff::Timestamp::from_second(it).ok())
            .context("SOURCE_DATE_EPOCH is not a number of seconds")?,
        Err(_) => jiff::Timestamp::now(),
    };
    let path = command.dir.join(Index::FILE);
    davit_repository::save(&path, index.to_yaml(generated).as_bytes(), command.overwrite)?;
    output::result(path.display());
    Ok(())
}
