"""Points on a sphere and angles, as columns of a table."""
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import info, needs_cairo, read_safetensors, run, table, write_safetensors

QUICK = "--width 16 --depth 1 --batch 64"
# Latitude, longitude and concentration: on the date line, round a pole, a town, and a wide spread.
CLUSTERS = [(-17, 180, 300), (90, 0, 40), (48, 2, 1e5), (10, -60, 5)]


def vectors(latitudes, longitudes):
    up, across = np.radians(latitudes), np.radians(longitudes)
    return np.stack([np.cos(up) * np.cos(across), np.cos(up) * np.sin(across), np.sin(up)], -1)


def places(count, seed=0):
    """Draws from von Mises-Fisher laws, each with the number of its cluster."""
    random = np.random.default_rng(seed)
    cluster = random.integers(len(CLUSTERS), size=count)
    latitudes, longitudes, kappa = np.array(CLUSTERS)[cluster].T
    centres = vectors(latitudes, longitudes)
    height = 1 + np.log1p(random.random(count) * np.expm1(-2 * kappa)) / kappa
    aside = np.cross(centres, random.normal(size=(count, 3)))
    aside *= (np.sqrt(1 - height**2) / np.linalg.norm(aside, axis=1))[:, None]
    x, y, z = (height[:, None] * centres + aside).T
    frame = pd.DataFrame({"lat": np.degrees(np.arcsin(z)), "lon": np.degrees(np.arctan2(y, x))})
    return frame.round(4).assign(kind=[f"k{number}" for number in cluster])


def log_densities(frame):
    """Of each cluster, per steradian."""
    latitudes, longitudes, kappa = np.array(CLUSTERS).T
    heights = vectors(frame.lat, frame.lon) @ vectors(latitudes, longitudes).T
    return kappa * (heights - 1) + np.log(kappa / (2 * np.pi * -np.expm1(-2 * kappa)))


def train(frame, options, steps=150, **expected):
    frame.to_csv("data.csv", index=False)
    return run(f"train data.csv -o m --force --steps {steps} {QUICK} {options}", **expected).stderr


def score(frame):
    frame.to_csv("rows.csv", index=False)
    return table("logp m rows.csv").logp


def test_the_density_is_near_the_truth_at_every_scale():
    assert "latitude" in train(places(3000)[["lat", "lon"]], "--sphere lat,lon")
    fresh = places(1000, 1)
    truth = np.logaddexp.reduce(log_densities(fresh), axis=1) - np.log(len(CLUSTERS))
    gaps = (truth - score(fresh)).groupby(fresh.kind).mean()
    assert gaps.between(-0.1, 0.25).all() and 0 < gaps.mean() < 0.12, gaps
    edges = score(pd.DataFrame({"lat": [-17, -17, 90, 91], "lon": [181, -179, 0, 0]}))
    assert edges[0] == edges[1] and np.isfinite(edges[2]) and edges[3] == -np.inf


def test_a_place_goes_with_other_columns_and_can_be_given_or_filled():
    train(places(1500), "--sphere lat,lon", steps=1500)
    for options in ["", "--given kind=k0"]:
        drawn = table(f"sample m -n 1000 {options}")
        own = log_densities(drawn)[np.arange(1000), drawn.kind.str[1].astype(int)]
        assert (own > -12).mean() > 0.8
    assert 0.35 < (drawn.lon > 0).mean() < 0.65 and drawn.lon.between(-180, 180).all()
    town = table("sample m -n 200 --given lat=47..49 --given lon=0..4")
    assert town.lat.between(47, 49).all() and (town.kind == "k2").mean() > 0.9
    Path("gaps.csv").write_text("lat,lon,kind\n48.1,,k2\n,2.1,k2\n")
    filled = table("sample m --fill gaps.csv --best")
    assert np.allclose(filled[["lat", "lon"]], [48, 2], atol=0.4)
    run("sample m --given lon=170..190", 1, "goes round from -180 to 180")
    run("sample m --given lat=95", 1, "from -90 to 90")


def test_a_trip_ends_near_its_start_even_across_the_date_line():
    starts = places(2000).query("kind == 'k0'")
    steps = np.random.default_rng(0).normal(0, 0.02, (len(starts), 2))
    frame = starts.assign(to_lat=starts.lat + steps[:, 0], to_lon=starts.lon + steps[:, 1]).round(4)
    train(frame, "--sphere lat,lon --sphere to_lat,to_lon --lr 0.02", steps=400)
    drawn = table("sample m -n 1000")
    gaps = vectors(drawn.lat, drawn.lon) - vectors(drawn.to_lat, drawn.to_lon)
    assert (np.degrees(np.linalg.norm(gaps, axis=1)) < 0.1).mean() > 0.9


@pytest.mark.parametrize("kind, turn", [("angle", 360), ("angle-rad", 2 * np.pi)])
def test_an_angle_follows_another_round_the_circle(kind, turn):
    random = np.random.default_rng(0)
    wind = random.random(900)
    frame = pd.DataFrame({"wind": wind, "vane": (wind + random.normal(0, 0.03, 900)) % 1}) * turn
    train(frame, f"--type wind,vane={kind}", steps=1500)
    drawn = table("sample m -n 2000") / turn
    misses = abs((drawn.vane - drawn.wind + 0.5) % 1 - 0.5)
    assert drawn.stack().between(0, 1).all() and 0.015 < misses.median() < 0.03
    north = table("sample m -n 1000 --given wind=0").vane / turn
    assert 0.3 < (north > 0.5).mean() < 0.7


def test_the_continuous_flow_keeps_to_the_sphere():
    frame = places(400).query("kind == 'k0'")
    train(frame, "--sphere lat,lon --numbers continuous")
    assert table("sample m -n 200").lon.abs().between(160, 180).all()
    assert abs(np.mean(score(frame) - log_densities(frame)[:, 0])) < 0.3


def atlas():
    return json.loads(read_safetensors("m")[0]["__metadata__"]["codec"]).get("atlases")


def test_no_patch_is_one_persons():
    """Many rows at one home are not sharper than the five people nearest to it."""
    random = np.random.default_rng(0)
    home = pd.DataFrame(random.normal([51, 7], 1e-4, (250, 2)), columns=["lat", "lon"])
    others = pd.DataFrame(random.normal([51, 7], 1, (300, 2)), columns=["lat", "lon"])
    frame = pd.concat([home.assign(user=777), others.assign(user=np.arange(1, 301))])
    train(frame, "--sphere lat,lon --entity user", steps=1)
    sizes = np.reshape(atlas()[0]["patches"], (-1, 9))[:, [4, 6]]
    assert 2 ** (sizes.min() / 4) > 0.01


def test_a_damaged_atlas_is_refused():
    train(places(300), "--sphere lat,lon", steps=1)
    header, data = read_safetensors("m")
    for member, place, value in [("columns", 1, 2), ("patches", 0, 16), ("patches", 2, 64)]:
        codec = json.loads(header["__metadata__"]["codec"])
        codec["atlases"][0][member][place] = value
        metadata = {**header["__metadata__"], "codec": json.dumps(codec)}
        write_safetensors("damaged", {**header, "__metadata__": metadata}, data)
        run("sample damaged", 1, "malformed")
    assert info("m")


@pytest.mark.parametrize(
    "options, says",
    [
        ("--sphere lon,lat", "is no latitude, which lies from -90 to 90"),
        ("--sphere lat", "is not LATITUDE,LONGITUDE"),
        ("--sphere lat,lat", "already has a type"),
        ("--sphere lat,lon --columns lat", "column lon, which is left out"),
        ("--sphere lat,kind", "(kind)"),
    ],
)
def test_a_wrong_sphere_is_explained(options, says):
    train(places(50), options, status=1, says=says)


@needs_cairo
def test_the_plot_is_a_map():
    """The world has a grid of curved lines, and a town has two axes."""
    curves = []
    for frame in [places(300), places(1200).query("kind == 'k2'")]:
        train(frame[["lat", "lon"]], "--sphere lat,lon --plot map.svg", steps=1)
        lines = Path("map.svg").read_text().splitlines()
        curves.append(sum(line.count(" L ") == 60 for line in lines))
    assert curves == [2 * (12 + 4), 0]  # the equator and one meridian are straight
