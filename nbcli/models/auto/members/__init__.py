"""The members of `auto`, one file each. `AnyMember` is the one list of them."""

from typing import get_args

from nbcli.models.auto.members.base import Member
from nbcli.models.auto.members.chains import Chains
from nbcli.models.auto.members.densities import Densities
from nbcli.models.auto.members.intercepts import Intercepts
from nbcli.models.auto.members.naive import Naive
from nbcli.models.auto.members.networks import Networks
from nbcli.models.auto.members.trees import Trees
from nbcli.models.auto.members.words import WordWeights

AnyMember = Networks | Chains | Densities | Naive | WordWeights | Trees | Intercepts
MEMBERS: tuple[type[Member], ...] = get_args(AnyMember)[:-1]  # the intercepts come after stacking
