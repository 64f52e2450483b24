use std::fmt;
use std::sync::Arc;

use wildmatch::WildMatch;

/// The most tables that one process watches.
pub const MAX_TABLES: usize = 100_000;

/// A table within a catalog, spelled as Paimon spells it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    pub database: Arc<str>,
    pub table: Arc<str>,
}

impl TableName {
    pub fn new(database: impl Into<Arc<str>>, table: impl Into<Arc<str>>) -> Self {
        Self {
            database: database.into(),
            table: table.into(),
        }
    }

    /// Shares the text of a name that is in lower case already, as most are.
    pub fn to_lowercase(&self) -> Self {
        let lower = |text: &Arc<str>| match text.chars().any(char::is_uppercase) {
            true => text.to_lowercase().into(),
            false => text.clone(),
        };
        Self::new(lower(&self.database), lower(&self.table))
    }

    /// Paimon's name for one of this table's branches.
    pub fn on_branch(&self, branch: &str) -> Self {
        Self::new(
            self.database.clone(),
            format!("{}$branch_{branch}", self.table),
        )
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

/// A case-sensitive pattern over `database.table`: `*` is any text and `?` is one character.
#[derive(Clone, Debug, PartialEq)]
pub struct Glob {
    text: Arc<str>,
    pattern: WildMatch,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` can match no table: write database.table, such as `ods.orders` or `ods.*`")]
pub struct GlobError(String);

impl Glob {
    pub fn new(text: &str) -> Result<Self, GlobError> {
        if !text.contains(['.', '*']) || text.starts_with('.') || text.ends_with('.') {
            return Err(GlobError(text.to_owned()));
        }
        Ok(Self {
            text: text.into(),
            pattern: WildMatch::new(text),
        })
    }

    pub fn matches(&self, name: &TableName) -> bool {
        self.matches_text(&name.to_string())
    }

    pub fn matches_text(&self, qualified_name: &str) -> bool {
        self.pattern.matches(qualified_name)
    }

    pub fn matches_ignoring_case(&self, qualified_name: &str) -> bool {
        WildMatch::new_case_insensitive(&self.text).matches(qualified_name)
    }

    /// Errs toward yes: it looks no further than the first wildcard.
    pub fn may_match_in(&self, database: &str) -> bool {
        let prefix = format!("{database}.");
        let fixed = self.text.split(['*', '?']).next().unwrap_or_default();
        fixed.starts_with(&prefix) || prefix.starts_with(fixed)
    }

    pub fn to_lowercase(&self) -> Self {
        let text = self.text.to_lowercase();
        Self {
            pattern: WildMatch::new(&text),
            text: text.into(),
        }
    }

    pub fn has_wildcard(&self) -> bool {
        self.text.contains(['*', '?'])
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

/// Which tables of a catalog are watched. An empty `include` means all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableFilter {
    pub include: Vec<Glob>,
    pub exclude: Vec<Glob>,
}

impl TableFilter {
    pub fn admits(&self, name: &TableName) -> bool {
        self.admits_by(name, Glob::matches_text)
    }

    /// For a name from Doris, which may have lower-cased it.
    pub fn admits_in_any_case(&self, name: &TableName) -> bool {
        self.admits_by(name, Glob::matches_ignoring_case)
    }

    /// Whether it could admit a table of this database, whatever the table's name.
    pub fn may_admit_from(&self, database: &str) -> bool {
        // Names of two lengths, since `?` matches one character of any kind.
        let names = [format!("{database}.*"), format!("{database}.**")];
        let covers_all = |glob: &Glob| names.iter().all(|name| glob.matches_text(name));
        (self.include.is_empty() || self.include.iter().any(|it| it.may_match_in(database)))
            && !self.exclude.iter().any(covers_all)
    }

    /// For a database from Doris, which may have lower-cased it.
    pub fn may_admit_from_in_any_case(&self, database: &str) -> bool {
        let [include, exclude] = [&self.include, &self.exclude]
            .map(|globs| globs.iter().map(Glob::to_lowercase).collect());
        self.may_admit_from(database)
            || Self { include, exclude }.may_admit_from(&database.to_lowercase())
    }

    fn admits_by(&self, name: &TableName, matches: fn(&Glob, &str) -> bool) -> bool {
        let name = name.to_string();
        let named_by = |globs: &[Glob]| globs.iter().any(|glob| matches(glob, &name));
        (self.include.is_empty() || named_by(&self.include)) && !named_by(&self.exclude)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches_by_definition(pattern: &[char], text: &[char]) -> bool {
        match pattern.split_first() {
            None => text.is_empty(),
            Some(('*', rest)) => {
                (0..=text.len()).any(|skip| matches_by_definition(rest, &text[skip..]))
            }
            Some((wanted, rest)) => text.split_first().is_some_and(|(found, text)| {
                (*wanted == '?' || wanted == found) && matches_by_definition(rest, text)
            }),
        }
    }

    #[test]
    fn a_glob_has_two_wildcards_and_all_else_is_text() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |letters: &str| -> String {
            let letters: Vec<char> = letters.chars().collect();
            (0..random.usize(1..4))
                .map(|_| letters[random.usize(..letters.len())])
                .collect()
        };
        let mut matched = 0;
        for _ in 0..20_000 {
            let pattern = format!("{}.{}", word("aA[订\\**??"), word("aA[订\\**??"));
            let name = TableName::new(word("aA[订\\."), word("aA[订\\."));
            let letters = |text: &str| text.chars().collect::<Vec<_>>();
            let expected = matches_by_definition(&letters(&pattern), &letters(&name.to_string()));
            assert_eq!(
                Glob::new(&pattern).unwrap().matches(&name),
                expected,
                "{pattern} {name}"
            );
            matched += usize::from(expected);
        }
        assert!(matched > 200);
    }

    #[test]
    fn a_database_is_left_out_only_if_no_table_of_it_can_be_admitted() {
        let globs = |texts: &[&str]| texts.iter().map(|it| Glob::new(it).unwrap()).collect();
        let filter = TableFilter {
            include: globs(&["ODS.*", "dwd.*", "tmp.*"]),
            exclude: globs(&["tmp.*", "dwd.?"]),
        };
        let wanted = ["ods", "dwd", "tmp", "ads"].map(|it| filter.may_admit_from_in_any_case(it));
        assert_eq!(wanted, [true, true, false, false]);
    }

    #[test]
    fn a_glob_that_can_match_no_table_is_refused() {
        for text in ["", "orders", ".orders", "ods."] {
            assert!(Glob::new(text).is_err(), "{text}");
        }
    }
}
