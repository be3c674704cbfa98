"""Gives the people in a question other first names, of the same gender."""

import random
import re

# Frequent in GSM8K's training set. Names that are also words, places or months are left out.
_MALE = """Aaron Adam Alan Albert Alvin Andrew Andy Anthony Archie Arnold Arthur Barry Bart Ben
Benjamin Bert Billy Bob Boris Brad Brady Brandon Brendan Brian Bruce Bryan Caleb Calvin Carl Carlos
Charles Connor Cyrus Dan Daniel Danny Dante Dave David Dennis Derek Dexter Diego Donald Eric Ethan
Evan Fabian Fred Freddy Gary George Gerald Gordon Greg Hank Harold Harry Henry Hugo Ian Ivan Jack
Jacob Jake James Jared Jason Javier Jeff Jeremy Jerome Jerry Jim Jimmy Joe Joey John Johnny Jon
Jonah Jonathan Joseph Josh Joshua Julio Justin Keith Ken Kenneth Kenny Kevin Kyle Larry Leo Logan
Lucas Luke Malcolm Marco Marcus Mario Martin Matt Matthew Maurice Michael Mike Mitchell Nate Nathan
Neil Nick Noah Oliver Omar Pablo Patrick Paul Pete Peter Phil Philip Randy Ravi Richard Rick
Robert Roberto Rodney Roger Ron Ronald Roy Ryan Samuel Scott Sean Sebastian Seth Shane Stephen Steve
Steven Theo Thomas Tim Timmy Timothy Tobias Toby Todd Tom Tommy Tony Travis Trent Trevor Tyler
Victor Vincent Walter William Xavier Zach""".split()
_FEMALE = """Abigail Aisha Alice Alicia Allison Alyssa Amanda Amy Andrea Angela Angie Ann Anna Anne
Annie Ava Barbara Becky Bella Beth Bethany Betty Brenda Brittany Carla Carly Carmen Carol Carolyn
Carrie Cathy Cheryl Chloe Christina Christine Cindy Claire Clara Cynthia Daria Diana Diane Donna
Doris Dorothy Elizabeth Ellen Ellie Elsa Emily Emma Erica Erin Gina Gloria Greta Gretchen Haley
Hannah Irene Isabel Isabella Jane Janet Janice Jen Jenna Jennifer Jenny Jessica Jill Joan Josie
Juanita Julia Julie Karen Kate Katie Katrina Katy Kelsey Kendra Kimiko Kira Kylie Lana Lara Laura
Layla Leila Lena Linda Lisa Liz Lola Louise Lucille Lucy Lydia Mabel Maddie Madeline Maggie Mandy
Marcia Marcy Margaret Maria Marie Marta Martha Mary Maya Megan Melanie Melissa Mia Michelle Miranda
Miriam Molly Mona Monica Nancy Natalie Nellie Nina Nora Olivia Pam Pauline Peggy Phoebe Priya Rachel
Rebecca Rita Rosie Ruth Sabrina Sally Samantha Sara Sarah Shelly Sophie Stacy Stella Stephanie Susan
Tabitha Tanya Tara Teresa Tiffany Tina Tonya Ursula Valerie Wanda Wendy Zoe""".split()
_SAME_GENDER = dict.fromkeys(_MALE, _MALE) | dict.fromkeys(_FEMALE, _FEMALE)

_CAPITALISED = re.compile(r"\b[A-Z][a-z]+\b")
_SPELLING_MATTERS = re.compile(r"\bnames?\b|alphabet|spell|vowel|initials|\[asy\]", re.IGNORECASE)
_LONE_CAPITAL = re.compile(r"(?<![A-Za-z'’\\])[B-HJ-Z](?![A-Za-z-])|\$A\b")


def _is_safe(name: str, question: str, gold: str) -> bool:
    """Not if it is part of a longer name, is spelled in two ways, or its initial is a variable."""
    longer = rf"\b{name} [A-Z][a-z]|\b(?:St\.?|Saint|Lake|Mount|King|Queen|San|Santa) {name}\b"
    if re.search(longer, question) or name.lower() in gold.lower():
        return False
    words = set(re.findall(r"[A-Za-z]{3,}", question)) - {name}
    for word in words:
        is_short_form = name.startswith(word) or word.startswith(name) or word[:4] == name[:4]
        if is_short_form or word.lower() == name.lower():
            return False
    return all(letter[-1] != name[0] for letter in _LONE_CAPITAL.findall(question))


def choose_names(question: str, solution: str, gold: str, rng: random.Random) -> dict[str, str]:
    """A new name for each one that can safely change."""
    if _SPELLING_MATTERS.search(question):
        return {}
    new_names: dict[str, str] = {}
    taken = {word[:3] for word in _CAPITALISED.findall(f"{question} {solution} {gold}")}
    for name in dict.fromkeys(_CAPITALISED.findall(question)):
        if name in _SAME_GENDER and _is_safe(name, question, gold):
            if unused := [other for other in _SAME_GENDER[name] if other[:3] not in taken]:
                new_names[name] = rng.choice(unused)
                taken.add(new_names[name][:3])
    return new_names


def rename_people(text: str, new_names: dict[str, str]) -> str:
    """Also fits the possessive: "James' hat" becomes "Tom's hat"."""

    def rename(match: re.Match[str]) -> str:
        if match[1] not in new_names:
            return match[0]
        return new_names[match[1]] + (f"{match[2]}s" if match[2] else "")

    return re.sub(r"\b([A-Z][a-z]+)\b((?<=s)['’](?= ))?", rename, text)
