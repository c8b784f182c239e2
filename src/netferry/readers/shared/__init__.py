"""What several readers build in the same way, as functions over the ops."""
