//! `davit migrate`, and the commands that are aimed at a twin.

mod files;
mod live;
mod round_trip;
