//! The tables that Doris shows in a catalog.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::error::doris_error;
use super::{CatalogProperties, Session};
use refreshd_core::model::{
    DorisError, DorisErrorKind as Kind, DorisListing, MAX_TABLES, TableFilter, TableName,
    quote_identifier,
};

/// Doris adds these to every catalog.
const SYSTEM_DATABASES: [&str; 2] = ["information_schema", "mysql"];
/// When more databases than this hang, the whole catalog is at fault.
const MOST_HUNG_DATABASES: usize = 2;

impl Session {
    pub async fn databases(&mut self, catalog: &str) -> Result<Vec<Arc<str>>, DorisError> {
        let sql = format!("SHOW DATABASES FROM {}", quote_identifier(catalog));
        self.names(&sql).await
    }

    async fn tables(&mut self, catalog: &str, database: &str) -> Result<Vec<Arc<str>>, DorisError> {
        let path = [catalog, database].map(quote_identifier).join(".");
        self.names(&format!("SHOW TABLES FROM {path}")).await
    }

    pub async fn list(&mut self, catalog: &str) -> Result<DorisListing, DorisError> {
        let all = TableFilter::default();
        self.list_except(catalog, BTreeSet::new(), &all).await
    }

    /// Leaves out the `skipped` databases, which are in lower case, and those that the filter does.
    pub async fn list_except(
        &mut self,
        catalog: &str,
        skipped: BTreeSet<String>,
        filter: &TableFilter,
    ) -> Result<DorisListing, DorisError> {
        let databases = self.databases(catalog).await?;
        let properties = match self.properties(catalog).await {
            Ok(properties) => properties,
            // Only this statement tells a user with no grant why there seems to be no database.
            Err(error) if databases.is_empty() => return Err(error),
            Err(error) if matches!(error.kind, Kind::Refused | Kind::Catalog) => {
                CatalogProperties::default()
            }
            Err(error) => return Err(error),
        };
        let mut listing = DorisListing {
            visibility: properties.visibility(),
            skipped,
            ..DorisListing::default()
        };
        let mut hung = 0;
        for database in databases {
            if SYSTEM_DATABASES.contains(&&*database)
                || listing.skipped.contains(&database.to_lowercase())
                || !filter.may_admit_from_in_any_case(&database)
            {
                continue;
            }
            match self.tables(catalog, &database).await {
                Ok(names) => (listing.tables).extend(
                    names
                        .into_iter()
                        .map(|it| TableName::new(database.clone(), it)),
                ),
                Err(error) => {
                    let error = doris_error(error.kind, properties.redact(&error.message));
                    hung += usize::from(error.kind == Kind::TimedOut);
                    match error.kind {
                        // Dropped since the first statement.
                        Kind::NotFound => {}
                        Kind::Refused | Kind::TimedOut if hung <= MOST_HUNG_DATABASES => {
                            listing.unreadable.push((database, error));
                        }
                        _ => return Err(error),
                    }
                }
            }
            if listing.tables.len() > MAX_TABLES {
                return Err(doris_error(
                    Kind::Refused,
                    format_args!("Doris lists more than the limit of {MAX_TABLES} tables"),
                ));
            }
        }
        listing.tables.sort();
        Ok(listing)
    }
}
