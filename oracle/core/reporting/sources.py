"""This module lists the publications that a methods paragraph may cite, and writes them as BibTeX."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version

PROCEEDINGS, SOFTWARE = "inproceedings", "misc"
VENUE_FIELDS = {"article": "journal", PROCEEDINGS: "booktitle", SOFTWARE: "howpublished"}


@dataclass(frozen=True)
class Source:
    key: str
    authors: str  # as BibTeX lists them
    year: int
    title: str
    venue: str
    volume: str = ""
    pages: str = ""
    doi: str = ""
    kind: str = "article"

    @property
    def citation(self) -> str:
        """Return how a paragraph cites it, as in "(Holm, 1979)"."""
        names = [author.partition(",")[0].strip("{}") for author in self.authors.split(" and ")]
        return f"({f'{names[0]} et al.' if len(names) > 2 else ' and '.join(names)}, {self.year})"

    @property
    def reference(self) -> str:
        authors = "; ".join(self.authors.strip("{}").split(" and ")).replace("; others", " et al.")
        where = ", ".join(filter(None, [self.venue, self.volume, self.pages.replace("--", "–")]))
        return f"{authors} ({self.year}). {self.title}. {where}.{f' doi:{self.doi}' if self.doi else ''}"

    def as_bibtex(self) -> str:
        fields = {"author": self.authors, "title": f"{{{self.title}}}", VENUE_FIELDS[self.kind]: self.venue}
        fields |= {"year": str(self.year), "volume": self.volume, "pages": self.pages, "doi": self.doi}
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        return f"@{self.kind}{{{self.key},\n{lines}}}\n"


def _paper(key: str, authors: str, year: int, title: str, conference: str, doi: str = "") -> Source:
    return Source(key, authors, year, title, conference, doi=doi, kind=PROCEEDINGS)


ICLR, ICML = "International Conference on Learning Representations", "International Conference on Machine Learning"
SOURCES = {
    source.key: source
    for source in (
        Source(
            "sightjury", "{The Sightjury authors}", 2026, "Sightjury", f"Version {version('sightjury')}", kind=SOFTWARE
        ),
        _paper(
            "yuan2022",
            "Yuan, Y. and Pang, Q. and Wang, S.",
            2022,
            "Unveiling hidden DNN defects with decision-based metamorphic testing",
            "International Conference on Automated Software Engineering",
            "10.1145/3551349.3561157",
        ),
        _paper(
            "shrikumar2017",
            "Shrikumar, A. and Greenside, P. and Kundaje, A.",
            2017,
            "Learning important features through propagating activation differences",
            ICML,
        ),
        _paper(
            "sundararajan2017",
            "Sundararajan, M. and Taly, A. and Yan, Q.",
            2017,
            "Axiomatic attribution for deep networks",
            ICML,
        ),
        _paper(
            "selvaraju2017",
            "Selvaraju, R. R. and Cogswell, M. and Das, A. and Vedantam, R. and Parikh, D. and Batra, D.",
            2017,
            "Grad-CAM: Visual explanations from deep networks via gradient-based localization",
            "International Conference on Computer Vision",
        ),
        Source(
            "simonyan2013",
            "Simonyan, K. and Vedaldi, A. and Zisserman, A.",
            2013,
            "Deep inside convolutional networks: Visualising image classification models and saliency maps",
            "arXiv:1312.6034",
        ),
        _paper(
            "zeiler2014",
            "Zeiler, M. D. and Fergus, R.",
            2014,
            "Visualizing and understanding convolutional networks",
            "European Conference on Computer Vision",
        ),
        _paper(
            "hendrycks2019",
            "Hendrycks, D. and Dietterich, T.",
            2019,
            "Benchmarking neural network robustness to common corruptions and perturbations",
            ICLR,
        ),
        _paper(
            "goodfellow2015",
            "Goodfellow, I. J. and Shlens, J. and Szegedy, C.",
            2015,
            "Explaining and harnessing adversarial examples",
            ICLR,
        ),
        Source(
            "madry2017",
            "Madry, A. and Makelov, A. and Schmidt, L. and Tsipras, D. and Vladu, A.",
            2017,
            "Towards deep learning models resistant to adversarial attacks",
            "arXiv:1706.06083",
        ),
        _paper(
            "carlini2017",
            "Carlini, N. and Wagner, D.",
            2017,
            "Towards evaluating the robustness of neural networks",
            "IEEE Symposium on Security and Privacy",
        ),
        Source(
            "su2019",
            "Su, J. and Vargas, D. V. and Sakurai, K.",
            2019,
            "One pixel attack for fooling deep neural networks",
            "IEEE Transactions on Evolutionary Computation",
            "23",
            "828--841",
        ),
        Source(
            "lee2023",
            "Lee, E. and Lee, Y. and Lee, T.",
            2023,
            "Adversarial attack-based robustness evaluation for trustworthy AI",
            "Computer Systems Science and Engineering",
            "47",
            "1919--1935",
            "10.32604/csse.2023.039599",
        ),
        Source(
            "korn1998",
            "Korn, E. L. and Graubard, B. I.",
            1998,
            "Confidence intervals for proportions with small expected number of positive counts "
            "estimated from survey data",
            "Survey Methodology",
            "24",
            "193--201",
        ),
        Source(
            "liang1986",
            "Liang, K.-Y. and Zeger, S. L.",
            1986,
            "Longitudinal data analysis using generalized linear models",
            "Biometrika",
            "73",
            "13--22",
        ),
        Source(
            "rao1992",
            "Rao, J. N. K. and Scott, A. J.",
            1992,
            "A simple method for the analysis of clustered binary data",
            "Biometrics",
            "48",
            "577--585",
            "10.2307/2532311",
        ),
        Source(
            "holm1979",
            "Holm, S.",
            1979,
            "A simple sequentially rejective multiple test procedure",
            "Scandinavian Journal of Statistics",
            "6",
            "65--70",
        ),
        Source(
            "fleiss1971",
            "Fleiss, J. L.",
            1971,
            "Measuring nominal scale agreement among many raters",
            "Psychological Bulletin",
            "76",
            "378--382",
        ),
        Source(
            "hayes2007",
            "Hayes, A. F. and Krippendorff, K.",
            2007,
            "Answering the call for a standard reliability measure for coding data",
            "Communication Methods and Measures",
            "1",
            "77--89",
        ),
        Source(
            "gwet2008",
            "Gwet, K. L.",
            2008,
            "Computing inter-rater reliability and its variance in the presence of high agreement",
            "British Journal of Mathematical and Statistical Psychology",
            "61",
            "29--48",
            "10.1348/000711006X126600",
        ),
        Source(
            "cohen1968",
            "Cohen, J.",
            1968,
            "Weighted kappa: Nominal scale agreement with provision for scaled disagreement or partial credit",
            "Psychological Bulletin",
            "70",
            "213--220",
        ),
        Source(
            "shrout1979",
            "Shrout, P. E. and Fleiss, J. L.",
            1979,
            "Intraclass correlations: Uses in assessing rater reliability",
            "Psychological Bulletin",
            "86",
            "420--428",
        ),
        Source(
            "bradley1952",
            "Bradley, R. A. and Terry, M. E.",
            1952,
            "Rank analysis of incomplete block designs: I. The method of paired comparisons",
            "Biometrika",
            "39",
            "324--345",
        ),
        Source(
            "zou2008",
            "Zou, G. Y. and Donner, A.",
            2008,
            "Construction of confidence limits about effect measures: A general approach",
            "Statistics in Medicine",
            "27",
            "1693--1702",
            "10.1002/sim.3095",
        ),
    )
}
# The source of each attribution method and attack that has one, by its name.
SOURCE_OF = {
    "layers": "shrikumar2017",
    "deeplift": "shrikumar2017",
    "integrated-gradients": "sundararajan2017",
    "grad-cam": "selvaraju2017",
    "saliency": "simonyan2013",
    "occlusion": "zeiler2014",
    "fgsm": "goodfellow2015",
    "pgd": "madry2017",
    "cw": "carlini2017",
}


def cite(key: str) -> str:
    return SOURCES[key].citation


def credited(title: str, name: str) -> str:
    """Return the title of an attribution method or an attack, with its source if it has one."""
    if name not in SOURCE_OF:
        return title
    return f"{title}{', which builds on DeepLIFT' if name == 'layers' else ''} {cite(SOURCE_OF[name])}"


def made_with() -> str:
    return f"The analysis was made with Sightjury {version('sightjury')} {cite('sightjury')}."


def cited_in(text: str) -> list[Source]:
    return sorted((each for each in SOURCES.values() if each.citation in text), key=lambda each: each.citation)


def as_bibtex(sources: Iterable[Source]) -> str:
    return "\n".join(source.as_bibtex() for source in sources)
