"""The data of the dissertation's experiment, which are not shipped with the package."""

import hashlib
import os
from pathlib import Path

from observerzoo.errors import InputError
from observerzoo.files import cache_folder

CREDIT = (
    'Bhardwaj, van den Berg, Ma and Josić (2016), "Do people take stimulus correlations into '
    'account in visual search?", PLoS ONE 11(3): e0149402. '
    "Data: doi:10.6084/m9.figshare.2084953, CC BY 4.0."
)
FILE_NAME = "Bhardwaj_et_al_2016_data.csv"
URL = (
    "https://raw.githubusercontent.com/achetverikov/visual_search_db/"
    f"b90b7b7893f745f3b122950763ae0aecc822674c/data/bhardwaj_et_al_2016/{FILE_NAME}"
)
SHA256 = "319bdaf93e6fa16bf04dcef3e64d1b9722afa0059a498d88372d6289c2cfc061"


def fetch_dissertation_data() -> Path:
    """The file in the folder OBSERVERZOO_DATA if that is set, or else a cached download.

    Read it with `sigma_s=15`, and give `CREDIT` with any result.

    Examples
    --------
    >>> trials = oz.read_trials(oz.fetch_dissertation_data(), sigma_s=15)  # doctest: +SKIP
    """
    by_hand = f"Save {URL} in a folder, and set OBSERVERZOO_DATA to that folder."
    if folder := os.environ.get("OBSERVERZOO_DATA"):
        path = Path(folder).expanduser() / FILE_NAME
        if not path.is_file():
            raise InputError(f"OBSERVERZOO_DATA is set, but there is no {path}. {by_hand}")
        if hashlib.sha256(path.read_bytes()).hexdigest() != SHA256:
            raise InputError(f"{path} differs from the published file. {by_hand}")
        return path

    import pooch

    try:
        return Path(pooch.retrieve(URL, f"sha256:{SHA256}", FILE_NAME, cache_folder() / "data"))
    except (OSError, ValueError) as error:
        cause = "it differs from the published file" if type(error) is ValueError else None
        raise InputError(
            f"The download of the data failed ({cause or type(error).__name__}). {by_hand}"
        ) from error
