// An avatar's credits in plain words. VRM 1.0 and 0.x each have their own terms, and other files may have any.

/** @param {string} what @param {string} [no] @param {string} [yes] */
const allowance = (what, no = "false", yes = "true") => ({ what, words: { [no]: "forbidden", [yes]: "allowed" } });
/** @param {string} what */
const oldAllowance = (what) => allowance(what, "Disallow", "Allow");

/** @typedef {Record<string, {what: string, words: Record<string, string>}>} Permissions */
/** VRM 1.0's. The strictest value is first, and an absent term has that. @type {Permissions} */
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
/** VRM 0.x's, in its spelling. @type {Permissions} */
const OLD_PERMISSIONS = {
  licenseName: {
    what: "Licence",
    words: {
      Redistribution_Prohibited: "sharing is forbidden",
      Other: "the author's own",
      CC_BY: "CC BY",
      CC_BY_NC: "CC BY-NC",
      CC_BY_SA: "CC BY-SA",
      CC_BY_NC_SA: "CC BY-NC-SA",
      CC_BY_ND: "CC BY-ND",
      CC_BY_NC_ND: "CC BY-NC-ND",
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
  const unread = new Map(Object.entries(credits).filter(([, value]) => value.trim()));
  const name = takeFirst(unread, NAMES);
  const author = takeFirst(unread, AUTHORS);
  const isVrm0 = "licenseName" in credits || "allowedUserName" in credits;
  const isVrm1 = !isVrm0 && "licenseUrl" in credits;
  const permissions = takePermissions(unread, isVrm1);
  const others = [...unread].map(([term, value]) => [OTHERS.get(term) ?? capitalised(term), value]);
  return { byline: bylineOf(name, author), terms: [...permissions, ...others] };
}

/**
 * Removes the first of these terms that is there, and gives its value.
 * @param {Map<string, string>} credits
 * @param {string[]} terms
 */
function takeFirst(credits, terms) {
  const term = terms.find((each) => credits.has(each));
  if (term === undefined) return undefined;
  const value = credits.get(term);
  credits.delete(term);
  return value;
}

/**
 * Removes the permissions, and gives each with its value in plain words.
 * @param {Map<string, string>} credits
 * @param {boolean} isVrm1 where an absent permission has its strictest value
 */
function takePermissions(credits, isVrm1) {
  const rows = [];
  for (const [term, { what, words }] of Object.entries({ ...OLD_PERMISSIONS, ...PERMISSIONS })) {
    let value = takeFirst(credits, [term]);
    if (isVrm1 && term in PERMISSIONS) value ??= Object.keys(words)[0];
    if (value) rows.push([what, Object.hasOwn(words, value) ? words[value] : value]);
  }
  return rows;
}

/** @param {string | undefined} name @param {string | undefined} author */
function bylineOf(name, author) {
  if (name && author) return `${name}, by ${author}`;
  if (author) return `By ${author}`;
  return name ?? "";
}

/** @param {string} text */
function capitalised(text) {
  return text.replace(/^./, (first) => first.toUpperCase());
}
