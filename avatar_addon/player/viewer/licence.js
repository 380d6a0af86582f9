// An avatar's credits in plain words. VRM 1.0 and 0.x each have their own terms, and other files may have any.

/** @param {string} what @param {string} [no] @param {string} [yes] */
const allowance = (what, no = "false", yes = "true") => ({ what, words: { [no]: "forbidden", [yes]: "allowed" } });
/** @param {string} what */
const oldAllowance = (what) => allowance(what, "Disallow", "Allow");

/** @typedef {Record<string, {what: string, words: Record<string, string>}>} Permissions */
/** The strictest value is first, and an absent term has that. @type {Permissions} */
const PERMISSIONS = {
  avatarPermission: {
    what: "Who may wear it",
    words: {
      onlyAuthor: "only the author",
      onlySeparatelyLicensedPerson: "only those with permission",
      everyone: "everyone",
    },
  },
  commercialUsage: {
    what: "Use for profit",
    words: { personalNonProfit: "forbidden", personalProfit: "allowed for individuals", corporation: "allowed" },
  },
  creditNotation: { what: "Credit", words: { required: "required", unnecessary: "not required" } },
  allowRedistribution: allowance("Sharing"),
  modification: {
    what: "Changes",
    words: {
      prohibited: "forbidden",
      allowModification: "allowed, but may not be shared",
      allowModificationRedistribution: "allowed, and may be shared",
    },
  },
  allowExcessivelyViolentUsage: allowance("Very violent use"),
  allowExcessivelySexualUsage: allowance("Very sexual use"),
  allowPoliticalOrReligiousUsage: allowance("Political or religious use"),
  allowAntisocialOrHateUsage: allowance("Antisocial or hateful use"),
};
/** @type {Permissions} */
const OLD_PERMISSIONS = {
  licenseName: {
    what: "Licence",
    words: {
      Redistribution_Prohibited: "sharing is forbidden",
      Other: "the author's own",
      ...Object.fromEntries(
        ["BY", "BY_NC", "BY_SA", "BY_NC_SA", "BY_ND", "BY_NC_ND"].map((kind) => [
          `CC_${kind}`,
          `CC ${kind.replaceAll("_", "-")}`,
        ]),
      ),
    },
  },
  allowedUserName: {
    what: "Who may wear it",
    words: {
      OnlyAuthor: "only the author",
      ExplicitlyLicensedPerson: "only those with permission",
      Everyone: "everyone",
    },
  },
  commercialUssageName: oldAllowance("Use for profit"),
  violentUssageName: oldAllowance("Violent use"),
  sexualUssageName: oldAllowance("Sexual use"),
};
const NAMES = ["name", "title"];
const AUTHORS = ["authors", "author", "creator", "authorName"];
const OTHERS = new Map(
  Object.entries({
    copyrightInformation: "Copyright",
    contactInformation: "Contact",
    license: "Licence",
    licenseUrl: "Licence",
    otherLicenseUrl: "Further terms",
    otherPermissionUrl: "Further permissions",
    thirdPartyLicenses: "Others' licences",
    originalTerms: "Original terms",
  }),
);

/**
 * A line with the name and author, and then each term with its value. Values that it does not know stay as they are.
 * @param {Record<string, string>} credits
 */
export function readCredits(credits) {
  const left = new Map(Object.entries(credits).filter(([, value]) => value.trim()));
  const take = (/** @type {string | undefined} */ term = "") => {
    const value = left.get(term);
    left.delete(term);
    return value;
  };
  const [name, author] = [NAMES, AUTHORS].map(
    (terms) =>
      terms
        .filter((term) => left.has(term))
        .slice(0, 1)
        .map(take)[0],
  );
  const isOld = "licenseName" in credits || "allowedUserName" in credits;
  const absentIsForbidden = !isOld && "licenseUrl" in credits;
  const permissions = Object.entries({ ...OLD_PERMISSIONS, ...PERMISSIONS }).flatMap(([term, { what, words }]) => {
    const value = take(term) ?? (absentIsForbidden && term in PERMISSIONS ? Object.keys(words)[0] : "");
    return value ? [[what, Object.hasOwn(words, value) ? words[value] : value]] : [];
  });
  const others = [...left].map(([term, value]) => [
    OTHERS.get(term) ?? term.replace(/^./, (first) => first.toUpperCase()),
    value,
  ]);
  const byline = name && author ? `${name}, by ${author}` : author ? `By ${author}` : (name ?? "");
  return { byline, terms: [...permissions, ...others] };
}
