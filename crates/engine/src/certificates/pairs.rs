//! A certificate with its key: when it is issued, signed again or copied.

use davit_api::{Object, marks, short_digest};
use davit_package::Rotation;
use davit_pki::{Algorithm, Certificate, Encoding, Key, Pair, Period, Request, issue, join, reissue};
use davit_render::lapse;
use davit_render::recipe::{CertificateSpec, Order};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::sources::{anchors, first, has_authority_key, pair_in, text};
use super::{CA, CRT, Content, Forge, KEY, NEXT_CRT, NEXT_KEY, PREVIOUS_CRT, Stop, blocked};
use crate::{Need, apply};

/// A peer whose clock is behind must not refuse a new certificate.
const BACKDATE: SignedDuration = SignedDuration::from_mins(5);

/// A pair, with the bytes that it has.
struct Held {
    pair: Pair,
    crt: String,
    key: String,
}

impl Held {
    fn of(secret: &Value, pair: Pair) -> Self {
        Self { pair, crt: text(secret, CRT), key: text(secret, KEY) }
    }
}

struct Issuer {
    pair: Pair,
    anchors: Vec<Certificate>,
}

pub(super) fn renewal(certificate: &Certificate, order: &Order) -> Timestamp {
    let lifetime = certificate.not_after().duration_since(certificate.not_before());
    let early = if order.renew_before < lifetime { order.renew_before } else { lifetime / 3 };
    certificate.not_after().checked_sub(early).unwrap_or(Timestamp::MIN)
}

/// Whether it is a copy of someone's intermediate CA. Signing that with its own key would cut it off from its root.
pub(super) fn lacks_issuer(spec: &CertificateSpec, certificate: &Certificate) -> bool {
    spec.is_ca && spec.issuer.is_empty() && !spec.initial_from.is_empty() && !certificate.is_self_signed()
}

/// A certificate, and those above it but for a self-signed root.
fn chain(certificate: &Certificate, issuer: Option<&Issuer>) -> Vec<Certificate> {
    let above = issuer.iter().flat_map(|issuer| issuer.pair.chain()).filter(|link| !link.is_self_signed());
    [certificate].into_iter().chain(above).cloned().collect()
}

impl Forge<'_, '_> {
    pub(super) fn certificate(&mut self, spec: &CertificateSpec) -> Result<Content, Stop> {
        let order = spec.order().map_err(blocked)?;
        let held = self.held(spec)?;
        if let Some((live, held)) = self.live.zip(held.as_ref()).filter(|_| spec.is_ca && !self.accepts) {
            self.rely_on(live, held.pair.certificate())?;
        }
        if !spec.from.is_empty() {
            return self.copy(spec, held);
        }
        // A copy need not be as the recipe asks, until the recipe changes.
        let recipe = short_digest(&json!(spec));
        let is_copy =
            held.is_none() || self.live.is_some_and(|live| live.annotation(marks::COPIED) == Some(&recipe));
        let mut held = match held {
            None if !spec.initial_from.is_empty() => self.seed(spec)?,
            held => held,
        };
        let issuer =
            Some(&spec.issuer).filter(|name| !name.is_empty()).map(|name| self.issuer(name)).transpose()?;
        let mut content = Content::default();
        if spec.is_ca && held.is_some() {
            self.rotate(&order, issuer.as_ref(), &mut held, &mut content)?;
        }

        let mut held = match held {
            Some(held) if self.is_good(spec, &order, issuer.as_ref(), &held.pair, is_copy) => {
                content.copied = (is_copy && !spec.is_ca).then_some(recipe);
                held
            }
            Some(held) if lacks_issuer(spec, held.pair.certificate()) => {
                match lapse(held.pair.certificate(), self.books.world.now) {
                    Some(cause) => {
                        return Err(blocked(format!("{cause}, and it has no issuer to sign it again")));
                    }
                    None => held,
                }
            }
            held => self.renew(spec, &order, issuer.as_ref(), held)?,
        };
        let certificate = held.pair.certificate();
        if issuer.is_some() && held.pair.chain() != chain(certificate, issuer.as_ref()) {
            held.crt = join(&chain(certificate, issuer.as_ref()));
        }
        let wants_pkcs8 = order.encoding == Encoding::Pkcs8 || order.key.algorithm() == Algorithm::Ed25519;
        if !spec.keeps_key()
            && content.copied.is_none()
            && held.key.contains("BEGIN PRIVATE KEY") != wants_pkcs8
        {
            held.key = held.pair.key().encode(order.encoding)?;
        }
        let other = |key| content.data.get(key).cloned().unwrap_or_default();
        let trusted = match &issuer {
            Some(issuer) => join(&issuer.anchors),
            None => [other(PREVIOUS_CRT), certificate.pem(), other(NEXT_CRT)].concat(),
        };
        let expiry = issuer.map(|issuer| issuer.pair.certificate().not_after());
        let due = if lacks_issuer(spec, certificate) {
            certificate.not_after()
        } else {
            renewal(certificate, &order)
        };
        content.until = expiry.into_iter().chain([due]).min();
        content.key = spec.keeps_key().then(|| certificate.key_fingerprint());
        content.data.extend([(CRT.into(), held.crt), (KEY.into(), held.key), (CA.into(), trusted)]);
        Ok(content)
    }

    /// The Secret's own pair. One that is data and is not as Davit left it stops everything.
    fn held(&self, spec: &CertificateSpec) -> Result<Option<Held>, Stop> {
        let Some(live) = self.live else { return Ok(None) };
        let known = live.annotation(marks::KEY);
        match pair_in(self.books.world, live).as_ref() {
            Ok(pair) if self.accepts => Ok(Some(Held::of(live, pair.clone()))),
            Ok(pair) if known.is_some_and(|known| known != pair.certificate().key_fingerprint()) => {
                Err(blocked(apply::replaced(self.key)))
            }
            Ok(pair) if known.is_some() && pair.certificate().is_ca() && !spec.keeps_key() => Err(blocked(
                "it holds a CA, whose key a certificate would replace; give the certificate another name"
                    .into(),
            )),
            Ok(pair) => Ok(Some(Held::of(live, pair.clone()))),
            Err(cause) if !self.accepts && (spec.keeps_key() || known.is_some()) => Err(blocked(format!(
                "{cause}; restore it, or have it made anew {}",
                apply::allowing(self.key)
            ))),
            Err(_) => Ok(None),
        }
    }

    fn borrowed(&self, spec: &CertificateSpec, source: &Value) -> Result<Held, Stop> {
        let pair = match pair_in(self.books.world, source).as_ref() {
            Ok(pair) if spec.optional => pair.clone(),
            _ => self.pair(source)?,
        };
        if spec.is_ca && !pair.certificate().is_ca() {
            return Err(blocked(format!("{} cannot be used: it holds no CA", source.key())));
        }
        if !spec.is_ca && has_authority_key(source) {
            return Err(blocked(format!(
                "{} cannot be used: it holds a CA, so its copy needs isCA",
                source.key()
            )));
        }
        Ok(Held::of(source, pair))
    }

    fn seed(&self, spec: &CertificateSpec) -> Result<Option<Held>, Stop> {
        // The source may have gone stale, or hold the very key that was retired.
        let entry = self.books.ledger.entry(self.key);
        if entry.is_some_and(|entry| entry.rotated || !entry.digest.is_empty() && !spec.keeps_key()) {
            return Ok(None);
        }
        match self.optional(&spec.initial_from)? {
            Some(source) => self.borrowed(spec, source).map(Some),
            None if self.accepts => Ok(None),
            None => Err(blocked(format!(
                "it is to be copied from Secret/{}, which is missing",
                spec.initial_from
            ))),
        }
    }

    fn copy(&self, spec: &CertificateSpec, held: Option<Held>) -> Result<Content, Stop> {
        let missing = || blocked(format!("it is to be copied from Secret/{}, which is missing", spec.from));
        let source =
            self.optional(&spec.from)?.or(self.live.filter(|_| held.is_some())).ok_or_else(missing)?;
        let Held { pair, crt, key } = self.borrowed(spec, source)?;
        let (certificate, fingerprint) = (pair.certificate(), pair.certificate().key_fingerprint());
        let is_another = held.is_some_and(|held| held.pair.certificate().key_fingerprint() != fingerprint);
        if is_another && spec.keeps_key() && !self.accepts {
            let how = apply::allowing(self.key);
            return Err(blocked(format!("its source {} has another key; accept that {how}", source.key())));
        }
        let trusted =
            Some(text(source, CA)).filter(|text| !text.is_empty()).unwrap_or_else(|| certificate.pem());
        Ok(Content {
            until: Some(certificate.not_after()).filter(|at| *at > self.books.world.now),
            copied: None,
            key: spec.keeps_key().then_some(fingerprint),
            data: [(CRT.into(), crt), (KEY.into(), key), (CA.into(), trusted)].into(),
        })
    }

    fn issuer(&mut self, name: &str) -> Result<Issuer, Stop> {
        let secret = self.needed(name)?;
        let pair = self.pair(secret)?;
        if !pair.certificate().is_ca() {
            return Err(blocked(format!("its issuer {} holds no CA", secret.key())));
        }
        self.rely_on(secret, pair.certificate())?;
        Ok(Issuer { anchors: anchors(secret, pair.certificate().clone()), pair })
    }

    fn is_good(
        &self,
        spec: &CertificateSpec,
        order: &Order,
        issuer: Option<&Issuer>,
        pair: &Pair,
        is_copy: bool,
    ) -> bool {
        let certificate = pair.certificate();
        let is_signed = match issuer {
            Some(issuer) => certificate.is_signed_by(issuer.pair.certificate()),
            None => !spec.initial_from.is_empty() || certificate.is_self_signed(),
        };
        let lifetime = certificate.not_after().duration_since(certificate.not_before());
        let is_as_asked = match spec.is_ca {
            true => certificate.is_ca(),
            false if is_copy => true,
            false => {
                certificate.answers(&order.request)
                    && (lifetime - order.duration).abs() <= BACKDATE + SignedDuration::from_mins(1)
                    && (spec.keeps_key() || pair.key().kind() == Some(order.key))
            }
        };
        is_signed && is_as_asked && self.books.world.now < renewal(certificate, order)
    }

    fn period(&self, order: &Order) -> Result<Period, Stop> {
        let now = self.books.world.now;
        match (now.checked_sub(BACKDATE), now.checked_add(order.duration)) {
            (Ok(not_before), Ok(not_after)) if self.may_sign => Ok(Period { not_before, not_after }),
            _ => Err(Stop::Due),
        }
    }

    /// `role` tells apart the keys that one Secret may need.
    fn new_key(&self, order: &Order, role: &str) -> Result<Key, Stop> {
        let version = self.live.map(Object::resource_version).unwrap_or_default();
        let id = format!("{}@{version}/{role}/{}", self.key.id(), order.key);
        Ok(self.books.world.keys.get(&id).cloned().ok_or(Need::Key { id, kind: order.key })?)
    }

    fn renew(
        &self,
        spec: &CertificateSpec,
        order: &Order,
        issuer: Option<&Issuer>,
        old: Option<Held>,
    ) -> Result<Held, Stop> {
        let (period, signer) = (self.period(order)?, issuer.map(|issuer| &issuer.pair));
        let (certificate, key, text) = match old.filter(|_| spec.keeps_key()) {
            Some(Held { pair, key, .. }) if spec.is_ca && pair.certificate().is_ca() => {
                (reissue(pair.certificate(), pair.key(), signer, period)?, pair.key().clone(), key)
            }
            Some(Held { pair, key, .. }) => {
                (issue(&order.request, pair.key(), signer, period)?, pair.key().clone(), key)
            }
            None => {
                let key = self.new_key(order, "own")?;
                (issue(&order.request, &key, signer, period)?, key.clone(), key.encode(order.encoding)?)
            }
        };
        let chain = chain(&certificate, issuer);
        Ok(Held { crt: join(&chain), key: text, pair: Pair::new(chain, key)? })
    }

    /// Carries a CA's rotation over to its new content, one stage further if that is asked for.
    fn rotate(
        &self,
        order: &Order,
        issuer: Option<&Issuer>,
        held: &mut Option<Held>,
        content: &mut Content,
    ) -> Result<(), Stop> {
        let (Some(live), Some(current)) = (self.live, held.as_ref()) else { return Ok(()) };
        let (crt, key) = (text(live, NEXT_CRT), text(live, NEXT_KEY));
        let mut next = Some(())
            .filter(|()| !crt.is_empty())
            .and_then(|()| Pair::read(&crt, &key).ok())
            .map(|pair| Held { pair, crt, key });
        let mut previous = first(live, PREVIOUS_CRT);
        match self.stage {
            // If the last rotation was cut short, this one ends it.
            Some(Rotation::Trust) if next.is_none() && previous.is_none() => {
                let (period, old) = (self.period(order)?, current.pair.certificate().request());
                let request: &Request = if order.request.subject.is_empty() { &old } else { &order.request };
                let key = self.new_key(order, "next")?;
                let certificate = issue(request, &key, issuer.map(|issuer| &issuer.pair), period)?;
                let chain = chain(&certificate, issuer);
                next = Some(Held {
                    crt: join(&chain),
                    key: key.encode(order.encoding)?,
                    pair: Pair::new(chain, key)?,
                });
            }
            Some(Rotation::Reissue) if next.is_some() => {
                previous = Some(current.pair.certificate().clone());
                *held = next.take();
            }
            Some(Rotation::Retire) => previous = None,
            _ => {}
        }
        if let Some(Held { pair, key, .. }) = next {
            content.data.extend([(NEXT_CRT.into(), pair.certificate().pem()), (NEXT_KEY.into(), key)]);
        }
        content.data.extend(previous.map(|certificate| (PREVIOUS_CRT.into(), certificate.pem())));
        Ok(())
    }
}
