//! Tests of the samplers, the estimators and the learners against enumeration.

mod exact;
mod invariance;
mod learners;
mod oracle;
mod transitions;
